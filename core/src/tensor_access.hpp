#pragma once

#include "lacuna/core/tensor.hpp"

namespace lacuna::detail {

/// What the library's own layers may do with a Tensor and users may not.
struct TensorAccess {
  /// Another layout of the same buffer.
  static Tensor view_of(const Tensor& tensor, Layout layout);

  /// The tensor whose buffer this one views, or itself. Unless it is borrowed, it is contiguous and fills the buffer.
  static Tensor owner(const Tensor& tensor) {
    Tensor whole = tensor;
    if (tensor.header_->owner) whole.header_ = tensor.header_->owner;
    return whole;
  }
  /// A dtype and a shape with no elements, which stand for the value `symbol` of a recording.
  static Tensor symbolic(DType dtype, const Shape& shape, std::uint64_t symbol);
  /// Zero unless the tensor is symbolic.
  static std::uint64_t symbol(const Tensor& tensor) { return tensor.header_ ? tensor.header_->symbol : 0; }

  /// Whether the elements are contiguous and no other handle can see them.
  static bool is_writable(const Tensor& tensor);
  /// Whether the elements belong to the caller of `Tensor::borrow`.
  static bool is_borrowed(const Tensor& tensor) { return tensor.header_->borrowed; }
  /// For a tensor that is known to be writable, such as a new one.
  static const TensorRef& ref(const Tensor& tensor) { return tensor.header_->ref; }

  /// The same for two handles only if one is a copy of the other.
  static const void* identity(const Tensor& tensor) { return tensor.header_.get(); }
};

}  // namespace lacuna::detail
