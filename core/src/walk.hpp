#pragma once

#include <cstddef>
#include <cstdint>

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::detail {

/// Treats a strided, possibly broadcast, view as a flat row-major sequence, and moves ranges of it to and from
/// plain buffers. Kernels get any layout through this and loop over contiguous memory alone.
class Walk {
 public:
  /// Over `layout` as broadcast to `shape`, which the caller has checked.
  Walk(const Layout& layout, const Shape& shape, int element_size);
  explicit Walk(const TensorView& view) : Walk(view.layout(), view.shape(), size_of(view.dtype())) {}

  int element_size() const { return element_size_; }

  /// Whether the sequence is a plain array.
  bool is_flat() const { return extents_.size() == 2 && extents_[1] == 1 && strides_[0] == element_size_; }

  /// The length after which the sequence repeats: 1 for a scalar, a row's for a broadcast row.
  std::int64_t period() const { return period_; }

  /// How many times each element comes, if the sequence is a plain array with every element repeated, and otherwise 0.
  std::int64_t repeats_of_each() const {
    return extents_.size() == 2 && strides_[0] == 0 && strides_[1] == element_size_ ? extents_[0] : 0;
  }

  /// The address of element `begin` if the `count` from there lie side by side, else null.
  const std::byte* find_run(const std::byte* first, std::int64_t begin, std::int64_t count) const;

  /// Copies elements [begin, begin + count) of the sequence that starts at `first` to `buffer`.
  void read(const std::byte* first, std::int64_t begin, std::int64_t count, std::byte* buffer) const;
  /// Copies `buffer` to elements [begin, begin + count).
  void write(std::byte* first, std::int64_t begin, std::int64_t count, const std::byte* buffer) const;

 private:
  template <class Byte, class Visit>
  void for_each_block(Byte* first, std::int64_t begin, std::int64_t count, const Visit& visit) const;

  // Innermost first, with mergeable axes merged, and at least two. Strides are in bytes.
  Dims extents_;
  Dims strides_;
  std::int64_t period_ = 1;
  int element_size_;
};

/// Copies between views of one dtype, broadcasting `from`. They must not overlap.
void copy_elements(const TensorView& from, const TensorRef& to);

/// Whether the address ranges that two views span have a byte in common.
bool may_overlap(const TensorView& a, const TensorView& b);

}  // namespace lacuna::detail
