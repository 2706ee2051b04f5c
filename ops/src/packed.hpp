#pragma once

#include "core/src/views.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna::kernels {

/// A view's elements in row-major order: where they lie if it is contiguous, and otherwise in a pooled copy.
class Packed {
 public:
  explicit Packed(const TensorView& view)
      : copy_(view.is_contiguous() ? Tensor() : Tensor::copy_of(view)),
        bytes_(view.is_contiguous() ? view.bytes() : copy_.view().bytes()) {}

  const std::byte* bytes() const { return bytes_; }
  template <class T> const T* data() const { return reinterpret_cast<const T*>(bytes_); }

 private:
  Tensor copy_;
  const std::byte* bytes_;
};

/// The elements of `view`, as broadcast to `shape`, in row-major order.
inline Packed packed_as(const TensorView& view, const Shape& shape) {
  if (view.shape() == shape) return Packed(view);
  return Packed(view.with_layout(detail::broadcast(view.layout(), shape)));
}

}  // namespace lacuna::kernels
