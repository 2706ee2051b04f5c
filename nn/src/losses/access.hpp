#pragma once

#include "lacuna/nn/losses.hpp"

namespace lacuna::detail {

struct LossAccess {
  /// Trusts that the parts agree. `unscored` may have no value.
  static nn::Loss make(Var value, Var total, Var weight, Var unscored, nn::Reduction reduction);
  /// A combination whose rest is a mean over `samples`.
  static nn::Loss combination(const Var& value, const Var& samples);

  static bool is_combination(const nn::Loss& loss) { return loss.is_combination_; }
  static bool is_masked(const nn::LossInput& input) { return input.is_masked_; }
  /// It has no value if there can be none.
  static Var unscored(const nn::Loss& loss);
};

/// Whether the reduction divides by the weight.
inline bool is_mean(nn::Reduction reduction) {
  return reduction == nn::Reduction::mean || reduction == nn::Reduction::mean_nonzero;
}

/// What the total is divided by: the weight of a mean, unless that is 0, and otherwise 1.
Var divisor_of(const Var& weight, nn::Reduction reduction);

/// The value of a loss with these sums, which for `Reduction::none` is the total.
Var value_of_sums(const Var& total, const Var& weight, nn::Reduction reduction);

/// Throws for a mean whose weights are tracked, since the gradient of its total is then not all of it.
void require_untracked_weight(const nn::Loss& loss);

/// The sum of two values, either of which may have none.
Var sum_of_present(const Var& a, const Var& b);

}  // namespace lacuna::detail
