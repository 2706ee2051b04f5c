#pragma once

#include "autodiff/src/engine/op.hpp"

namespace lacuna::detail {

extern const Op identity_op;
extern const Op detach_op;

/// The axes of x that have extent 1, for `squeeze(x, all_axes)`.
Dims unit_axes(const Shape& shape);

/// The order of axes that swaps two.
Dims swapped_axes(int rank, int first, int second);

/// The layout of a value whose extents are not known until a Graph runs.
inline Layout open_layout(int rank) { return Layout(Dims(rank, any_size)); }

}  // namespace lacuna::detail
