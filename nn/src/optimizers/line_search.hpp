#pragma once

#include <functional>

#include "lacuna/autodiff/var.hpp"

namespace lacuna::detail {

/// The loss at one distance along a line.
struct LinePoint {
  double step;
  double loss;  ///< Infinite if it or the gradient is not finite.
  double slope;
  Var gradient;
};

/// A point that meets the strong Wolfe conditions, on a line that falls at `start`. If none is found, it is the lowest
/// that gave enough of a decrease, which may be `start`. Nocedal and Wright, Numerical Optimization, section 3.5.
LinePoint search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double first_step);

}  // namespace lacuna::detail
