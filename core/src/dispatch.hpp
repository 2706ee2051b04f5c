#pragma once

#include <cmath>
#include <limits>

#include "core/src/fail.hpp"

namespace lacuna::detail {

inline constexpr int dtype_count = 6;

/// Calls `body.operator()<T>()` with the C++ type of `dtype`.
template <class Body> decltype(auto) dispatch(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::f32:
      return body.template operator()<float>();
    case DType::f64:
      return body.template operator()<double>();
    case DType::i32:
      return body.template operator()<std::int32_t>();
    case DType::i64:
      return body.template operator()<std::int64_t>();
    case DType::u8:
      return body.template operator()<std::uint8_t>();
    default:
      return body.template operator()<bool>();
  }
}

inline void require_floating(DType dtype) {
  if (!is_floating(dtype)) fail("needs f32 or f64, not {}; use cast", dtype);
}

inline void require_same_dtype(DType a, DType b) {
  if (a != b) fail("{} does not mix with {}; use cast", a, b);
}

/// As `dispatch`, for float and double alone.
template <class Body> decltype(auto) dispatch_floating(DType dtype, const Body& body) {
  require_floating(dtype);
  if (dtype == DType::f32) return body.template operator()<float>();
  return body.template operator()<double>();
}

/// A cast that is defined for every value: a float saturates at an integer type's limits, and NaN becomes 0.
template <class To, class From> To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && Integer<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
  }
  return static_cast<To>(value);
}

}  // namespace lacuna::detail
