#pragma once

#include "lacuna/core/named_tensors.hpp"

// The same elements in other places in memory. What lies between and around them is NaN, or large.
namespace lacuna::test {

/// Every second element along each axis of a larger buffer, from the second on.
Tensor strided(const Tensor& x);
/// Contiguous, but not aligned for a vector.
Tensor offset(const Tensor& x);
/// With negative strides.
Tensor reversed(const Tensor& x);
/// In column-major order.
Tensor transposed(const Tensor& x);

/// `change` applied to each tensor.
NamedTensors each(const NamedTensors& tensors, Tensor (*change)(const Tensor&));

/// Floating-point elements in the dtype `precision`. Other tensors are returned as they are.
Tensor in_precision(const Tensor& x, DType precision);

}  // namespace lacuna::test
