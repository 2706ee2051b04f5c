#include "lacuna/nn/objective.hpp"

#include "core/src/fail.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna::nn {

Outcome Objective::outcome_of(const Var& mean_loss, const Dataset& batch) {
  if (mean_loss.rank() != 0 || !is_floating(mean_loss.dtype())) {
    detail::fail("the objective must give a floating-point scalar, not {}{}; nn::reduce_loss makes a loss of terms",
                 mean_loss.dtype(), mean_loss.shape());
  }
  return {detail::LossAccess::combination(mean_loss, Tensor::full({}, batch.size(), mean_loss.dtype()))};
}

}  // namespace lacuna::nn
