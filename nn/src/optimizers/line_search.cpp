#include "nn/src/optimizers/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace lacuna::detail {
namespace {

// The usual constants of the two Wolfe conditions for a quasi-Newton method.
constexpr double least_decrease = 1e-4;
constexpr double most_slope = 0.9;
constexpr int most_evaluations = 30;

// The minimum of the cubic that fits two points, held between two steps. If it has none, their middle.
double interpolate(const LinePoint& a, const LinePoint& b, double one_end, double other_end) {
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double root = std::copysign(std::sqrt(bend * bend - a.slope * b.slope), b.step - a.step);
  const double step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  if (!std::isfinite(step)) return (one_end + other_end) / 2;
  return std::clamp(step, std::min(one_end, other_end), std::max(one_end, other_end));
}

}  // namespace

LinePoint search_line(const std::function<LinePoint(double)>& evaluate, const LinePoint& start, double first_step) {
  LinePoint best = start;
  std::optional<LinePoint> bound;  // Once set, a step that will do lies between it and the best.
  double step = first_step;
  for (int evaluation = 0; evaluation < most_evaluations; ++evaluation) {
    LinePoint trial = evaluate(step);
    if (!bound && trial.loss == best.loss && trial.slope < most_slope * start.slope) {
      step *= 10;  // The slope is as steep as before, so the step was too short for the loss's precision.
    } else if (trial.loss > start.loss + least_decrease * step * start.slope || trial.loss >= best.loss) {
      bound = trial;
    } else if (std::abs(trial.slope) <= -most_slope * start.slope) {
      return trial;
    } else {
      if (trial.slope * (trial.step - best.step) > 0) bound = best;
      if (!bound) step = interpolate(best, trial, 2 * step, 10 * step);
      best = trial;
    }
    if (bound) {
      // Keeping off both ends shrinks the interval by a tenth at least.
      const double margin = (bound->step - best.step) / 10;
      step = interpolate(best, *bound, best.step + margin, bound->step - margin);
    }
  }
  return best;
}

}  // namespace lacuna::detail
