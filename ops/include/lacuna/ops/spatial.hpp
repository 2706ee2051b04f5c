#pragma once

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna {

/// Options for `insert_spatial` and `fill_spatial_border`.
struct SpatialOptions {
  /// Leading coordinates that pick the one image to write to, or one channel of it. With none, all are written to.
  Dims image = {};
};

/// @file
/// Writes to images (..., C, H, W) in place. A target may be any view whose elements are distinct, and may overlap the
/// source. A block that does not lie wholly inside its image is an error, and then nothing is written.
namespace ops {

/// Copies `source` (..., h, w) into `target` with its top left corner at (row, column). Its leading axes broadcast.
void insert_spatial(const TensorView& source, const TensorRef& target, std::int64_t row, std::int64_t column,
                    const SpatialOptions& options = {});

/// Sets the outermost rows and columns, as many on each side as given, to `value`.
void fill_spatial_border(const TensorRef& target, std::int64_t top, std::int64_t left, std::int64_t bottom,
                         std::int64_t right, Scalar value, const SpatialOptions& options = {});

/// Copies a block of one channel into another. `from` and `to` are its top left corners: (..., channel, row, column).
void copy_block(const TensorView& source, const Dims& from, const TensorRef& target, const Dims& to, std::int64_t rows,
                std::int64_t columns);

}  // namespace ops
}  // namespace lacuna
