#pragma once

#include <cmath>
#include <limits>
#include <optional>

#include "core/src/dispatch.hpp"

namespace lacuna::detail {

/// Throws unless the dtype is floating.
inline double epsilon_of(DType dtype) {
  require_floating(dtype);
  return dtype == DType::f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

inline double checked_tolerance(std::optional<double> given, double usual) {
  if (given && !(*given > 0 && std::isfinite(*given))) fail("a tolerance must be above 0, not {}", *given);
  return given.value_or(usual);
}

inline void require_steps(std::int64_t max_steps) {
  if (max_steps < 1) fail("max_steps must be at least 1, not {}", max_steps);
}

}  // namespace lacuna::detail
