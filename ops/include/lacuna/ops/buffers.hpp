#pragma once

#include "lacuna/core/tensor_ref.hpp"

/// @file
/// Forward kernels on plain memory, with no gradients. Each writes `out`, which may have any strides that keep its
/// elements apart, and may be or overlap an input. Inputs have `out`'s dtype and broadcast to its shape.
namespace lacuna::ops {

/// Sets every element of `out` to `value`.
void fill(Scalar value, const TensorRef& out);
/// out = x.
void copy(const TensorView& x, const TensorRef& out);
/// out = x * factor.
void scale(const TensorView& x, Scalar factor, const TensorRef& out);
/// out = a + b.
void add(const TensorView& a, const TensorView& b, const TensorRef& out);
/// out = a - b.
void subtract(const TensorView& a, const TensorView& b, const TensorRef& out);
/// out = a * b.
void multiply(const TensorView& a, const TensorView& b, const TensorRef& out);
/// out = a / b.
void divide(const TensorView& a, const TensorView& b, const TensorRef& out);

/// Sums `x` over `axes`. `out` has the shape of `x` without those axes, or with 1 in their place.
void sum(const TensorView& x, const Dims& axes, const TensorRef& out);

/// out [..., m, n] = a [..., m, k] times b [..., k, n], for f32 and f64. The leading axes broadcast.
void matmul(const TensorView& a, const TensorView& b, const TensorRef& out);

}  // namespace lacuna::ops
