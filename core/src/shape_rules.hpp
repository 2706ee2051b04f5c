#pragma once

#include <cstdint>
#include <span>

#include "lacuna/core/shape.hpp"

// Arithmetic on shapes and axes. An extent may be `any_size`, which agrees with every extent; the rule runs again
// when the real one is known.
namespace lacuna::detail {

/// A set of axes, with bit i for axis i.
using AxisSet = std::uint64_t;

constexpr bool has_axis(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }

/// An axis counted from the front. Throws if it is out of range.
int resolve_axis(std::int64_t axis, int rank);

/// Throws if an axis is out of range or repeated.
AxisSet resolve_axes(std::span<const std::int64_t> axes, int rank);

/// A position counted from the front. Throws if it is out of range.
std::int64_t resolve_position(std::int64_t position, std::int64_t extent, int axis);

constexpr bool extents_agree(std::int64_t a, std::int64_t b) { return a == b || a == any_size || b == any_size; }
bool shapes_agree(const Shape& a, const Shape& b);

/// Whether any entry is `any_size`.
bool has_unknown(std::span<const std::int64_t> values);

/// A sum or product of extents, which is `any_size` if either is. Throws on overflow.
std::int64_t add_extents(std::int64_t a, std::int64_t b);
std::int64_t multiply_extents(std::int64_t a, std::int64_t b);

/// The product of the extents of axes [begin, end).
std::int64_t extent_product(const Shape& shape, int begin, int end);

/// The extents of axes [begin, end).
inline std::span<const std::int64_t> extents(const Shape& shape, int begin, int end) {
  return {shape.dims().begin() + begin, shape.dims().begin() + end};
}

/// NumPy's broadcast of two shapes.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Throws unless `from` can be repeated to `to`.
void require_broadcast(const Shape& from, const Shape& to);

/// The shape that `reshape` gives, with a -1 worked out.
Shape resolve_reshape(const Shape& from, const Dims& wanted);

/// 0, 1, ..., count - 1.
Dims axis_range(int count);

}  // namespace lacuna::detail
