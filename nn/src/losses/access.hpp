#pragma once

#include "lacuna/nn/loss.hpp"

namespace lacuna::detail {

struct LossAccess {
  /// Trusts that the parts agree.
  static nn::Loss make(Var value, Var total, Var weight, nn::Reduction reduction) {
    nn::Loss loss;
    loss.value_ = std::move(value);
    loss.total_ = std::move(total);
    loss.weight_ = std::move(weight);
    loss.reduction_ = reduction;
    return loss;
  }

  /// The summed gradients of the batches' totals, before any division.
  static const Gradients& gradients_of_total(const nn::Accumulator& sums) { return sums.gradients_; }
};

/// Whether the reduction divides by the weight.
inline bool is_mean(nn::Reduction reduction) {
  return reduction == nn::Reduction::mean || reduction == nn::Reduction::mean_nonzero;
}

/// The factor that turns the gradients of a loss's total into those of its value: one over the weight of a mean,
/// unless that is 0, and otherwise 1.
Var gradient_scale(const nn::Loss& loss);

}  // namespace lacuna::detail
