#include "core/src/shape_rules.hpp"

#include <algorithm>

#include "core/src/fail.hpp"

namespace lacuna::detail {

int resolve_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(std::span<const std::int64_t> axes, int rank) {
  if (rank > max_rank) fail("a shape of {} axes is over the limit of {}", rank, max_rank);
  AxisSet set = 0;
  for (const std::int64_t entry : axes) {
    const int axis = resolve_axis(entry, rank);
    if (has_axis(set, axis)) fail("axis {} is repeated in {}", axis, list_text(axes));
    set |= AxisSet{1} << axis;
  }
  return set;
}

std::int64_t resolve_position(std::int64_t position, std::int64_t extent, int axis) {
  if (position < -extent || position >= extent) {
    fail("index {} is out of range for axis {} of size {}", position, axis, extent);
  }
  return position < 0 ? position + extent : position;
}

bool shapes_agree(const Shape& a, const Shape& b) { return std::ranges::equal(a.dims(), b.dims(), extents_agree); }

bool has_unknown(std::span<const std::int64_t> values) { return std::ranges::find(values, any_size) != values.end(); }

std::int64_t add_extents(std::int64_t a, std::int64_t b) {
  std::int64_t sum = any_size;
  if (a != any_size && b != any_size && __builtin_add_overflow(a, b, &sum)) fail("the size {} + {} overflows", a, b);
  return sum;
}

std::int64_t multiply_extents(std::int64_t a, std::int64_t b) {
  std::int64_t product = any_size;
  if (a != any_size && b != any_size && __builtin_mul_overflow(a, b, &product)) {
    fail("the size {} * {} overflows", a, b);
  }
  return product;
}

std::int64_t extent_product(const Shape& shape, int begin, int end) {
  std::int64_t product = 1;
  for (const std::int64_t extent : extents(shape, begin, end)) product = multiply_extents(product, extent);
  return product;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Dims result = (a_is_longer ? a : b).dims();
  const Dims& shorter = (a_is_longer ? b : a).dims();
  for (int i = 0; i < shorter.size(); ++i) {
    std::int64_t& extent = result[result.size() - shorter.size() + i];
    if (shorter[i] == 1) continue;
    if (extent != 1 && !extents_agree(extent, shorter[i])) fail("the shapes {} and {} do not broadcast", a, b);
    if (extent == 1 || extent == any_size) extent = shorter[i];
  }
  return result;
}

void require_broadcast(const Shape& from, const Shape& to) {
  const int added = to.rank() - from.rank();
  bool fits = added >= 0;
  for (int i = 0; fits && i < from.rank(); ++i) {
    fits = from.dims()[i] == 1 || extents_agree(from.dims()[i], to.dims()[added + i]);
  }
  if (!fits) fail("the shape {} does not broadcast to {}", from, to);
}

Shape resolve_reshape(const Shape& from, const Dims& wanted) {
  Dims result = wanted;
  std::int64_t* free_extent = std::ranges::find(result, -1);
  if (std::ranges::count(result, -1) > 1) fail("only one extent of {} may be -1", list_text(wanted));
  if (free_extent != result.end()) *free_extent = 1;
  const Shape rest(result);
  if (!from.is_fixed() || !rest.is_fixed()) {
    if (free_extent != result.end()) *free_extent = any_size;
    return result;
  }
  const bool fits =
      free_extent == result.end() ? rest.size() == from.size() : rest.size() != 0 && from.size() % rest.size() == 0;
  if (!fits) fail("the {} elements of {} do not fit the shape {}", from.size(), from, list_text(wanted));
  if (free_extent != result.end()) *free_extent = from.size() / rest.size();
  return result;
}

Dims axis_range(int count) {
  Dims axes;
  for (int axis = 0; axis < count; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace lacuna::detail
