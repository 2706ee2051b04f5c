#pragma once

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// Up to this many rows of a, copying b into another layout costs more than the product.
inline constexpr std::int64_t few_rows = 4;

/// The shape of a [..., m, k] times b [..., k, n]. Throws if they do not fit.
Shape matmul_shape(const Shape& a, const Shape& b);

/// out = a times b, plus `bias` [n] if it is not null. `out` is contiguous and overlaps no input.
void matmul(const TensorView& a, const TensorView& b, const TensorView* bias, const TensorRef& out);

}  // namespace lacuna::kernels
