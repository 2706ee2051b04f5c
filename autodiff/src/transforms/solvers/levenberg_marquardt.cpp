#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/transforms/solvers/tolerances.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/decompositions.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/solvers.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna {
namespace detail {
namespace {

using Residuals = std::function<MaybeMasked(const Var&)>;

// The residuals near one point, in f64. With the Jacobian's decomposition, a step for any damping costs little.
struct LinearModel {
  LinearModel(const Var& jacobian, const Var& residuals, const Var& scales, double epsilon) {
    const Svd parts = svd(jacobian / scales);
    is_seen = parts.s > 10 * epsilon * max(parts.s);
    values = where(is_seen, parts.s, 1);
    directions = parts.vt;
    pulls = where(is_seen, matmul(residuals, parts.u), 0);
  }

  // In scaled parameters.
  Var step(double damping) const { return -matmul(values * pulls / (square(values) + damping), directions); }
  double promised_fall(double damping) const {
    const Var share = square(values) / (square(values) + damping);
    return sum(square(pulls) * share * (2 - share)).item();
  }

  Var is_seen;
  Var values;
  Var directions;
  Var pulls;  // The residuals' parts along the directions in which they can move.
};

class Fitter {
 public:
  Fitter(const Residuals& residuals, const Var& guess, const LevenbergMarquardtOptions& options)
      : function_(residuals),
        options_(options),
        epsilon_(epsilon_of(guess.dtype())),
        tolerance_(checked_tolerance(options.tolerance, std::sqrt(epsilon_))),
        valid_(residuals(guess).masked().valid()),
        fit_{.parameters = detach(guess),
             .covariance = {},
             .residual_count = count_nonzero(valid_).item<std::int64_t>()} {
    require_steps(options.max_steps);
    if (guess.size() == 0 || fit_.residual_count == 0)
      fail("there are {} parameters and {} valid residuals", guess.size(), fit_.residual_count);
  }

  LeastSquaresFit run() {
    // Marquardt's scaling, by the longest that each column has been, makes the steps independent of the units.
    Var longest = zeros(fit_.parameters.size(), DType::f64);
    for (move_to(fit_.parameters);; ++fit_.steps) {
      const Var lengths = norm2(jacobian_, 0);
      if (fit_.steps == 0 && fit_.sum_of_squares > 0 && max(lengths).item() == 0)
        fail_to_converge("no parameter has any effect there, so try another guess");
      // A parameter on a plateau must not pass for one that has no effect, or the plateau would for a minimum.
      longest = clip(longest, lengths, lengths / std::sqrt(epsilon_));
      const Var scales = where(longest > 0, longest, 1);
      const LinearModel model(jacobian_, residuals_, scales, 1e-4 * epsilon_);
      const double reducible = norm2(model.pulls).item();
      if (reducible <= tolerance_ * std::sqrt(fit_.sum_of_squares)) break;
      if (fit_.steps == options_.max_steps) fail_to_converge("try another guess, or more steps");
      if (try_steps(model, scales)) continue;
      // Rounding in the parameters, or in a sum of squares, hides a gain of this size.
      const double noise = 100 * epsilon_ * norm2(lengths * wide(fit_.parameters)).item();
      if (reducible * reducible <=
          std::sqrt(fit_.sum_of_squares) * (noise + 1e3 * epsilon_ * std::sqrt(fit_.sum_of_squares)))
        break;
      fail_to_converge("no step lowers it, as at a kink or at the edge of the function's domain");
    }
    fit_.covariance = covariance();
    return fit_;
  }

 private:
  static Var wide(const Var& x) { return cast(flatten(x), DType::f64); }

  void move_to(Var parameters) {
    fit_.parameters = std::move(parameters);
    const auto [value, slopes] =
        value_and_jacobian([&](const Var& x) { return function_(x).masked().zero_filled(); }, fit_.parameters);
    residuals_ = wide(value);
    jacobian_ = reshape(cast(slopes, DType::f64), {value.size(), -1});
    fit_.sum_of_squares = squared_norm(residuals_).item();
    if (std::isfinite(fit_.sum_of_squares) && all(is_finite(jacobian_)).item<bool>()) return;
    fail("after {} steps, at {}, a residual or its derivative is not finite; hide gaps in the data with mask_nan",
         fit_.steps, fit_.parameters);
  }

  // Takes the first step that lowers the sum of squares, and sets the damping by Nielsen's rule.
  bool try_steps(const LinearModel& model, const Var& scales) {
    for (double growth = 2; damping_ < 1e30; damping_ *= growth, growth *= 2) {
      const Var x = fit_.parameters;
      const Var trial = cast(reshape(wide(x) + model.step(damping_) / scales, x.shape()), x.dtype());
      const Masked found = function_(trial).masked();
      // A step could otherwise win by hiding what it fits badly.
      if (found.shape() != valid_.shape() || any(found.valid() != valid_).item<bool>()) continue;
      const Var after = wide(found.zero_filled());
      const double gain = sum((residuals_ - after) * (residuals_ + after)).item() / model.promised_fall(damping_);
      if (!(gain > 1e-4)) continue;
      // A long step from a poor guess can land where a parameter no longer matters, and nothing leads back from there.
      const Var lengths = norm2(jacobian_, 0);
      move_to(trial);
      if (any(norm2(jacobian_, 0) < 1e-4 * lengths).item<bool>() && fit_.sum_of_squares > 0) {
        move_to(x);
        continue;
      }
      damping_ = std::max(damping_ * std::max(1.0 / 3, 1 - std::pow(2 * gain - 1, 3)), 1e-300);
      return true;
    }
    return false;
  }

  Masked covariance() const {
    const Var lengths = norm2(jacobian_, 0);
    const Var scales = where(lengths > 0, lengths, 1);
    const LinearModel model(jacobian_, residuals_, scales, 10 * epsilon_);
    const Var seen = where(unsqueeze(model.is_seen, 1), model.directions, 0);
    const Var root = seen / unsqueeze(model.values, 1) / scales;
    const std::int64_t spare = fit_.residual_count - count_nonzero(model.is_seen).item<std::int64_t>();
    const double variance = options_.known_errors ? 1 : fit_.sum_of_squares / static_cast<double>(spare);
    // A parameter is determined if it lies wholly within the directions that move the residuals.
    const Var is_determined = squared_norm(seen, 0) > 1 - std::sqrt(epsilon_) && (options_.known_errors || spare > 0);
    return {cast(variance * matmul(transpose(root), root), fit_.parameters.dtype()),
            unsqueeze(is_determined, 1) && is_determined};
  }

  [[noreturn]] void fail_to_converge(std::string_view advice) const {
    fail("it has not converged after {} steps, at {} with the sum of squares {}; {}", fit_.steps, fit_.parameters,
         fit_.sum_of_squares, advice);
  }

  const Residuals& function_;
  const LevenbergMarquardtOptions& options_;
  double epsilon_;
  double tolerance_;
  Var valid_;
  LeastSquaresFit fit_;
  Var residuals_;
  Var jacobian_;
  double damping_ = 1e-3;
};

}  // namespace
}  // namespace detail

LeastSquaresFit levenberg_marquardt(const std::function<MaybeMasked(const Var&)>& residuals, const Var& guess,
                                    const LevenbergMarquardtOptions& options) {
  return detail::with_context("levenberg_marquardt", [&] {
    if (detail::thread_context.recording != nullptr) detail::fail("it reads values, so it cannot be recorded");
    const NoGrad constant;
    return detail::Fitter(residuals, guess, options).run();
  });
}

}  // namespace lacuna
