#include <cmath>
#include <numbers>

#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/losses/reduce.hpp"

namespace lacuna::nn {
namespace {

using detail::matching;
using detail::named_loss;
using detail::require_positive;

constexpr double two_pi = 2 * std::numbers::pi;

Masked error_of(const LossInput& prediction, const LossInput& target) {
  return prediction.masked() - matching(target, prediction);
}

/// Stirling's approximation, except up to 1, where that is poor and the answer is 0.
Masked log_factorial(const Masked& count) {
  const Masked k = maximum(count, 1);
  return where(greater(count, 1), k * log(k) - k + 0.5 * log(two_pi * k), 0);
}

}  // namespace

Loss mse_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options) {
  return named_loss("mse_loss", {&prediction, &target}, options, [&] { return square(error_of(prediction, target)); });
}

Loss l1_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options) {
  return named_loss("l1_loss", {&prediction, &target}, options, [&] { return abs(error_of(prediction, target)); });
}

Loss huber_loss(const LossInput& prediction, const LossInput& target, const HuberOptions& options) {
  return named_loss("huber_loss", {&prediction, &target}, options, [&] {
    require_positive("delta", options.delta);
    const Masked error = error_of(prediction, target);
    const Masked slope = clip(error, -options.delta, options.delta);
    return slope * (error - 0.5 * slope);
  });
}

Loss gaussian_nll_loss(const LossInput& mean, const LossInput& target, const LossInput& variance,
                       const GaussianOptions& options) {
  return named_loss("gaussian_nll_loss", {&mean, &target}, options, [&] {
    require_positive("epsilon", options.epsilon);
    const Masked& given = variance.masked();
    detail::require_repeats_to("variance", given.shape(), mean.masked().shape());
    // A variance that has collapsed keeps a gradient, by which it can recover.
    const Masked raised = where(less(given, options.epsilon), given - detach(given) + options.epsilon, given);
    const Masked terms = 0.5 * (log(raised) + square(error_of(mean, target)) / raised);
    return options.full ? terms + 0.5 * std::log(two_pi) : terms;
  });
}

Loss poisson_nll_loss(const LossInput& prediction, const LossInput& counts, const PoissonOptions& options) {
  return named_loss("poisson_nll_loss", {&prediction, &counts}, options, [&] {
    detail::require_not_negative("epsilon", options.epsilon);
    const Masked& x = prediction.masked();
    const Masked k = detail::as_floating(matching(counts, prediction), x.dtype());
    const Masked terms = options.log_input ? exp(x) - chain(k, x) : x - chain(k, log(x + options.epsilon));
    return options.full ? terms + log_factorial(k) : terms;
  });
}

}  // namespace lacuna::nn
