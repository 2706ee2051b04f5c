#pragma once

#include <cmath>
#include <limits>

#include "core/src/fail.hpp"

namespace lacuna::detail {

/// Whether a file format's table has an entry for each dtype, as it must if tensors are written in that format.
template <class Table> constexpr bool has_every_dtype(const Table& table) {
  std::array<bool, dtype_traits.size()> found{};
  for (const auto& entry : table) found[static_cast<std::size_t>(entry.dtype)] = true;
  return found == for_each_dtype([](const DTypeTraits&) { return true; });
}

constexpr bool any_dtype(DType) { return true; }

/// The first row from `row` on whose dtype is admitted, or the number of rows.
constexpr std::size_t next_row(bool (*admits)(DType), std::size_t row) {
  while (row < dtype_traits.size() && !admits(dtype_traits[row].dtype)) ++row;
  return row;
}

/// Calls `body.operator()<T>()` with the C++ type of `dtype`, which must be one that is admitted.
template <bool (*Admits)(DType) = any_dtype, std::size_t Row = next_row(Admits, 0), class Body>
decltype(auto) dispatch(DType dtype, const Body& body) {
  constexpr std::size_t next = next_row(Admits, Row + 1);
  if constexpr (next < dtype_traits.size()) {
    if (dtype != dtype_traits[Row].dtype) return dispatch<Admits, next>(dtype, body);
  }
  return body.template operator()<typename std::tuple_element_t<Row, decltype(dtype_rows)>::Type>();
}

inline void require_floating(DType dtype) {
  if (!is_floating(dtype)) fail("needs f32 or f64, not {}; use cast", dtype);
}

inline void require_same_dtype(DType a, DType b) {
  if (a != b) fail("{} does not mix with {}; use cast", a, b);
}

/// As `dispatch`, for the floating-point types alone. It throws on another dtype.
template <class Body> decltype(auto) dispatch_floating(DType dtype, const Body& body) {
  require_floating(dtype);
  return dispatch<is_floating>(dtype, body);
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
