#pragma once

#include <span>

#include "lacuna/core/tensor_ref.hpp"
#include "ops/src/elementwise/loops.hpp"

namespace lacuna::kernels {

/// As `find_kernel`, but throws if the function is not defined for the dtype.
Kernel require_kernel(Function function, DType dtype, DType result);

/// out = function(operands...). The operands broadcast to `out`, the last one's dtype picks the loop, and each may
/// be the very same view as `out` but not otherwise overlap it.
void map(Function function, std::span<const TensorView* const> operands, const TensorRef& out);

inline void map(Function function, const TensorView& a, const TensorView& b, const TensorRef& out) {
  map(function, std::array{&a, &b}, out);
}

}  // namespace lacuna::kernels
