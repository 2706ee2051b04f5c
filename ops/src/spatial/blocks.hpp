#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Rectangles of images (..., H, W). These check what they are given, in which an extent may be `any_size`.
namespace lacuna::kernels {

/// The part of `images` that leading coordinates pick.
detail::Layout image_at(const detail::Layout& images, std::span<const std::int64_t> coordinates);

inline Dims corner_at(Dims coordinates, std::int64_t row, std::int64_t column) {
  coordinates.append(Dims{row, column});
  return coordinates;
}

/// The block whose top left corner is (leading coordinates..., row, column).
detail::Layout block_at(const detail::Layout& images, const Dims& corner, std::int64_t rows, std::int64_t columns);

/// The block that `source` covers when it is put at `corner`.
detail::Layout block_under(const TensorView& source, const TensorView& images, const Dims& corner);

/// Throws unless a corner gives every coordinate of `shape`, and so lies in one channel.
void require_one_channel(const Shape& shape, const Dims& corner);

/// Throws unless `border`, which is {top, left, bottom, right}, fits images of `shape`.
void require_border(const Shape& shape, const Dims& border);

/// Writes the scalar `value` to a border that has been checked.
void fill_border(const TensorRef& images, const Dims& border, const TensorView& value);

}  // namespace lacuna::kernels
