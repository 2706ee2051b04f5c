#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "lacuna/autodiff/state.hpp"

namespace lacuna::nn {

/// Options for `lbfgs`.
struct LbfgsOptions {
  /// The most steps that it takes.
  int max_iterations = 100;
  /// How many past steps shape the next. Each holds two f64 copies of the parameters.
  int history = 10;
  /// It has converged when no element of the gradient is larger than this.
  double gradient_tolerance = 1e-7;
  /// It has also converged when a step lowers the loss by no more than this share of it.
  double loss_tolerance = 1e-10;
  /// Take steps of this length, as PyTorch does by default, and not one that meets the strong Wolfe conditions.
  std::optional<double> fixed_step = std::nullopt;
};

/// How `lbfgs` ended.
struct LbfgsResult {
  double loss;      ///< At the parameters as they are left.
  int iterations;   ///< The steps taken.
  int evaluations;  ///< The calls of the loss.
  /// False if the iterations ran out, or if no step led to a lower finite loss where the gradient promised one.
  bool converged;
};

/// Minimises `loss`, a smooth function of the parameters that gives the same scalar each time, by limited-memory BFGS.
/// It suits small fits on all the data at once. It branches on values, so it does not work inside `compile`. Frozen
/// parameters stay as they are; if `loss` throws, the others are left at the last accepted step.
LbfgsResult lbfgs(const std::vector<Parameter>& parameters, const std::function<Var()>& loss,
                  const LbfgsOptions& options = {});

}  // namespace lacuna::nn
