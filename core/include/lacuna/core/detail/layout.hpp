#pragma once

#include <cstdint>

#include "lacuna/core/shape.hpp"

namespace lacuna::detail {

/// Where each element lies in a buffer. Strides and the offset count elements.
class Layout {
 public:
  Layout() = default;
  /// Row-major, with no gaps.
  explicit Layout(const Shape& shape);
  Layout(Shape shape, Dims strides, std::int64_t offset);

  const Shape& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  std::int64_t offset() const { return offset_; }
  bool is_contiguous() const { return contiguous_; }

 private:
  Shape shape_;
  Dims strides_;
  std::int64_t offset_ = 0;
  bool contiguous_ = true;
};

}  // namespace lacuna::detail
