#pragma once

#include "core/src/views.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {

/// The elements of `view`, as broadcast to `shape`, in row-major order.
inline Packed packed_as(const TensorView& view, const Shape& shape) {
  if (view.shape() == shape) return Packed(view);
  return Packed(view.with_layout(detail::broadcast(view.layout(), shape)));
}

}  // namespace lacuna::kernels
