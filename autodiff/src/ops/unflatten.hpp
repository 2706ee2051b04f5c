#pragma once

#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {

/// The extents of x, with `parts` in place of that of `axis`.
inline Integers sizes_with(const Var& x, int axis, const Integers& parts) {
  const int position = resolve_axis(axis, x.rank());
  Dims later;
  for (int other = position + 1; other < x.rank(); ++other) later.push_back(other);
  const Integers sizes = sizes_of(x);
  return joined(joined(picked(sizes, axis_range(position)), parts), picked(sizes, later));
}

/// x with one axis cut into several, of the extents `parts`.
template <class X> X unflatten(const X& x, int axis, const Integers& parts) {
  return reshape(x, sizes_with(values_of(x), axis, parts));
}

}  // namespace lacuna::detail
