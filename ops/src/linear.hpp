#pragma once

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// out [..., n] = x [..., k] times the transpose of weight [n, k], plus `bias` [n] if it is not null.
void linear(const TensorView& x, const TensorView& weight, const TensorView* bias, const TensorRef& out);

}  // namespace lacuna::kernels
