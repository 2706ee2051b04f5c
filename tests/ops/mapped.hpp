#pragma once

#include "ops/src/elementwise/map.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {

using detail::Function;

/// function(operands...), as a new tensor of the first operand's shape.
inline Tensor mapped(Function function, const std::vector<Tensor>& operands, DType result) {
  std::vector<const TensorView*> views(operands.size());
  std::ranges::transform(operands, views.begin(), [](const Tensor& operand) { return &operand.view(); });
  Tensor out = Tensor::empty(operands.front().shape(), result);
  kernels::map(function, views, out.mutable_ref());
  return out;
}

}  // namespace lacuna::test
