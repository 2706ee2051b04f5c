#pragma once

#include <string_view>

#include "lacuna/nn/losses.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::detail {

/// A loss before its reduction.
struct Terms {
  Masked values;
  /// What each term counts for in a mean, besides its weight; 1 if this has no value. The values include it already.
  Var shares = {};
};

/// What a loss compares. One of a user's own terms has neither.
struct Compared {
  const nn::LossInput* prediction = nullptr;
  const nn::LossInput* target = nullptr;
};

nn::Loss reduce_terms(const Terms& terms, Compared compared, const Var& weights, nn::Reduction reduction);

/// Reduces what `make_terms()` gives as `options` say. Any error names the loss.
template <class Options, class MakeTerms>
nn::Loss named_loss(std::string_view name, Compared compared, const Options& options, const MakeTerms& make_terms) {
  return with_context(name,
                      [&] { return reduce_terms(Terms{make_terms()}, compared, options.weights, options.reduction); });
}

/// The target, once it is seen to have the prediction's shape.
const Masked& matching(const nn::LossInput& target, const nn::LossInput& prediction);

/// Booleans or integers as `dtype`. Floats stay as they are, so that mixing f32 and f64 is still an error.
Masked as_floating(const Masked& target, DType dtype);

/// Throws unless `part`, which is called `name`, broadcasts to `whole` and does not enlarge it.
void require_repeats_to(std::string_view name, const Shape& part, const Shape& whole);

}  // namespace lacuna::detail
