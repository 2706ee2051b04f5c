#pragma once

#include "autodiff/src/engine/tape_ops.hpp"
#include "autodiff/src/ops/shared_attributes.hpp"

namespace lacuna::detail {

/// The attributes of permute, squeeze, unsqueeze and flip.
struct AxisList {
  Integers axes;
  Fields fields() { return {{"axes", &axes}}; }
};

/// Those of flatten. Both ends are included.
struct AxisRange {
  std::int64_t first = 0;
  std::int64_t last = -1;
  Fields fields() { return {{"first", &first}, {"last", &last}}; }
};

extern const Op broadcast_op;

/// The axes of x that have extent 1, for `squeeze(x, all_axes)`.
Dims unit_axes(const Shape& shape);

/// `part`, once it is known to broadcast to the shape of `whole`. Where open extents leave that in doubt, it is
/// repeated along those axes, so that a Graph checks it on each run.
Var fitted_to(const Var& part, const Var& whole);

/// x with one axis, counted from the front, in another place.
Var with_axis_moved(const Var& x, int from, int to);

/// The order of axes that swaps two.
Dims swapped_axes(int rank, int first, int second);

/// The layout of a value whose extents are not known until a Graph runs.
inline Layout open_layout(int rank) { return Layout(Dims(rank, any_size)); }

}  // namespace lacuna::detail
