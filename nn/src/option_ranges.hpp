#pragma once

#include <cmath>
#include <string_view>

#include "core/src/fail.hpp"

// Checks on the numbers in an options struct. Each refuses a NaN and an infinity.
namespace lacuna::detail {

inline void require_positive(std::string_view name, double value) {
  if (!(value > 0 && std::isfinite(value))) fail("{} must be above 0, not {}", name, value);
}

inline void require_not_negative(std::string_view name, double value) {
  if (!(value >= 0 && std::isfinite(value))) fail("{} must be 0 or more, not {}", name, value);
}

inline void require_fraction(std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail("{} must be at least 0 and below 1, not {}", name, value);
}

inline void require_share(std::string_view name, double value) {
  if (!(value >= 0 && value <= 1)) fail("{} must be from 0 to 1, not {}", name, value);
}

}  // namespace lacuna::detail
