#pragma once

#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/elementwise.hpp"

// What the functions that work along an axis share.
namespace lacuna::detail {

/// The axes counted from the front. Unlike a reduction's, they cannot wait for a Graph to run.
inline Dims fixed_axes(const Axes& axes, const Masked& x) {
  Dims numbers = numbers_in(IntegersAccess::resolve(axes, x.rank(), MaskedAccess::names(x).get()));
  if (has_unknown(numbers)) fail("the axis must be known when it is recorded");
  for (std::int64_t& axis : numbers) axis = resolve_axis(axis, x.rank());
  return numbers;
}

inline int one_fixed_axis(const Axes& axis, const Masked& x) {
  const Dims numbers = fixed_axes(axis, x);
  if (numbers.size() != 1) fail("works along one axis, not the axes {}", list_text(numbers));
  return static_cast<int>(numbers[0]);
}

/// The point a `share` of the way from a to b. It is a itself where the two are equal.
inline Var part_way(const Var& a, const Var& b, const Var& share) {
  const Var rise = b - a;
  return where(is_finite(rise), a + chain(share, rise), chain(1 - share, a) + chain(share, b));
}

}  // namespace lacuna::detail
