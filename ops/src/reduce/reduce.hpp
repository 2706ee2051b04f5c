#pragma once

#include "core/src/shape_rules.hpp"
#include "lacuna/core/tensor_ref.hpp"
#include "ops/src/reduce/fold.hpp"

// In each of these, `out` is contiguous and does not overlap `x`.
namespace lacuna::kernels {

/// Folds `x` over `axes`. The order of the terms depends on the shape alone.
void reduce(Fold fold, const TensorView& x, detail::AxisSet axes, const TensorRef& out);

/// The i64 position, along `axis`, of the first NaN or else the first largest or smallest element.
void find_extreme(Fold max_or_min, const TensorView& x, int axis, const TensorRef& out);

/// For each element, the i64 position along `axis` of the largest or smallest up to it, from the end if `reverse`. A
/// NaN wins, and of ties the latest.
void find_running_extreme(Fold max_or_min, const TensorView& x, int axis, bool reverse, const TensorRef& out);

/// Running sums along `axis`, from its end if `reverse`.
void cumulative_sum(const TensorView& x, int axis, bool reverse, const TensorRef& out);

/// Running products, likewise.
void cumulative_product(const TensorView& x, int axis, bool reverse, const TensorRef& out);

/// y[0] = start and y[t + 1] = a[t] * y[t] + b[t] along `axis`, where zero wins in the product. `b` has a's shape.
void recur(const TensorView& a, const TensorView& b, int axis, bool reverse, int start, const TensorRef& out);

/// `shape` without `axes`, or with 1 in their place.
Shape reduced_shape(const Shape& shape, detail::AxisSet axes, bool keep_dims);

}  // namespace lacuna::kernels
