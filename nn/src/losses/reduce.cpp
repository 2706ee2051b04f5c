#include "nn/src/losses/reduce.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "nn/src/findings.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna::detail {
namespace {

/// What a mean of the terms divides by.
Var total_weight(const Terms& terms, const Var& weights, nn::Reduction reduction) {
  const Masked& values = terms.values;
  Var each = weights.has_value() ? weights : terms.shares;
  if (!each.has_value()) return cast(count(values), values.dtype());
  if (weights.has_value() && terms.shares.has_value()) each = weights * terms.shares;
  if (reduction == nn::Reduction::mean_nonzero) each = cast(not_equal(each, 0), values.dtype());
  if (has_mask(values)) each = where(small_mask(values), each, 0);
  return sum(broadcast_to(each, shape_of(values)));
}

/// It has no value if there can be none.
Var count_unscored(const Masked& terms, Compared compared, const Var& weights) {
  if (compared.target == nullptr || !LossAccess::is_masked(*compared.target)) return {};
  const Masked& target = compared.target->masked();
  const Masked& prediction = compared.prediction->masked();
  const auto mask_of = [](const Masked& x) { return TensorAccess::identity(VarAccess::tensor(small_mask(x))); };
  const auto hides_more = [&](const Masked& x) { return has_mask(x) && mask_of(x) != mask_of(target); };
  // A term is of one entry of the target or of one row.
  const bool by_entry = terms.rank() == target.rank();
  if (!hides_more(by_entry ? terms : prediction)) return {};
  Masked missed = mask(target, logical_not(small_mask(by_entry ? terms : prediction)));
  // A class with no probability is not missed, nor is a term that the user has weighted out.
  if (!by_entry) missed = mask(missed, not_equal(target.zero_filled(), 0));
  if (by_entry && weights.has_value()) missed = mask(missed, not_equal(weights, 0));
  Var unscored = count(missed);
  if (Findings* findings = Findings::current()) findings->unscored.push_back({unscored, count(target)});
  return unscored;
}

}  // namespace

nn::Loss reduce_terms(const Terms& terms, Compared compared, const Var& weights, nn::Reduction reduction) {
  if (!is_floating(terms.values.dtype())) fail("the inputs are {}; `cast` them to f32 or f64", terms.values.dtype());
  if (weights.has_value()) {
    if (weights.dtype() != terms.values.dtype()) {
      fail("the weights are {}; `cast` them to {}", weights.dtype(), terms.values.dtype());
    }
    require_repeats_to("weights", weights.shape(), terms.values.shape());
  }
  Var weighted = (weights.has_value() ? chain(weights, terms.values) : terms.values).zero_filled();
  Var total = sum(weighted);
  Var weight = total_weight(terms, weights, reduction);
  Var value = reduction == nn::Reduction::none ? std::move(weighted) : value_of_sums(total, weight, reduction);
  return LossAccess::make(std::move(value), std::move(total), std::move(weight),
                          count_unscored(terms.values, compared, weights), reduction);
}

const Masked& matching(const nn::LossInput& target, const nn::LossInput& prediction) {
  if (!shapes_agree(prediction.masked().shape(), target.masked().shape())) {
    fail("the prediction is {} but the target is {}; give them one shape by `squeeze`, `reshape` or `broadcast_to`",
         prediction.masked().shape(), target.masked().shape());
  }
  return target.masked();
}

Masked as_floating(const Masked& target, DType dtype) {
  return is_floating(target.dtype()) ? target : cast(target, dtype);
}

void require_repeats_to(std::string_view name, const Shape& part, const Shape& whole) {
  with_context(name, [&] { require_broadcast(part, whole); });
}

}  // namespace lacuna::detail

namespace lacuna::nn {

Loss reduce_loss(const LossInput& terms, const LossOptions& options) {
  // The mean of one term is that term, and if it is a sum of losses they must keep their own weights.
  const Masked& values = terms.masked();
  const bool is_plain_mean = options.reduction == Reduction::mean && !options.weights.has_value();
  if (is_plain_mean && values.rank() == 0 && !detail::has_mask(values) && is_floating(values.dtype()) &&
      detail::VarAccess::origin(detail::raw_values(values))) {
    return Loss(detail::raw_values(values));
  }
  return detail::named_loss("reduce_loss", {}, options, [&] { return terms.masked(); });
}

}  // namespace lacuna::nn
