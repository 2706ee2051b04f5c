#pragma once

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// Writes the i64 positions that put `x` in order along `axis`, or as many of the first as the contiguous `out` has
/// room for. Ties keep their order and NaN is largest. `valid` is null or broadcasts to x; hidden entries come last.
void argsort(const TensorView& x, const TensorView* valid, int axis, bool descending, const TensorRef& out);

}  // namespace lacuna::kernels
