#pragma once

#include <algorithm>

#include "core/src/views.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna::kernels {

/// Which entries of one row are valid.
struct RowMask {
  std::int64_t length;
  std::int64_t valid_count;
  const bool* valid = nullptr;  ///< Null if all are, or none.

  bool is_valid(std::int64_t at) const { return valid != nullptr ? valid[at] : valid_count > 0; }
};

/// A mask, row by row along the last axis of `shape`, which has elements and to which it broadcasts.
class RowMasks {
 public:
  /// A null `valid` is true everywhere.
  RowMasks(const TensorView* valid, const Shape& shape) : length_(shape[-1]), count_(shape.size() / length_) {
    if (valid == nullptr) return;
    detail::Layout layout = detail::broadcast(valid->layout(), shape);
    if (layout.strides().back() == 0) layout = detail::narrowed(layout, shape.rank() - 1, 0, 1);
    copy_ = Tensor::copy_of(valid->with_layout(layout));
    flags_ = copy_.data<bool>();
    flags_per_row_ = layout.shape()[-1];
  }

  std::int64_t length() const { return length_; }
  std::int64_t count() const { return count_; }

  RowMask operator[](std::int64_t row) const {
    if (flags_ == nullptr) return {length_, length_};
    if (flags_per_row_ == 1) return {length_, flags_[row] ? length_ : 0};
    const bool* flags = flags_ + row * length_;
    const std::int64_t valid_count = std::count(flags, flags + length_, true);
    return {length_, valid_count, valid_count == 0 || valid_count == length_ ? nullptr : flags};
  }

 private:
  std::int64_t length_;
  std::int64_t count_;
  Tensor copy_;
  const bool* flags_ = nullptr;
  std::int64_t flags_per_row_ = 0;
};

}  // namespace lacuna::kernels
