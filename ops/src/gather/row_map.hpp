#pragma once

#include <cstdint>

#include "core/src/pool.hpp"
#include "lacuna/core/tensor_ref.hpp"

// Every form of index comes down to one thing: a list of rows in a table.
namespace lacuna::kernels {

/// Pairs the rows of a list [batches, repeats, count, width] with those of a table [batches, repeats, height, width].
struct RowMap {
  /// Stands in `rows` for a hidden index.
  static constexpr std::int64_t nowhere = -1;

  std::int64_t batches = 1;
  std::int64_t repeats = 1;
  std::int64_t count = 0;
  std::int64_t height = 0;
  std::int64_t width = 1;
  /// [batches, count], each `nowhere` or below `height`.
  detail::Scratch<std::int64_t> rows;
};

/// Integer indices and, unless it is null, a boolean mask that broadcasts to them.
struct Indices {
  const TensorView& values;
  const TensorView* valid;
};

// For each form, the first function checks the shapes and gives the list's. The second relies on it, and throws if a
// valid index is out of range.

/// Each index names a slice of one axis.
Shape slices_shape(const Shape& table, const Shape& indices, std::int64_t axis, std::int64_t batch_dims);
RowMap map_slices(const Shape& table, const Indices& indices, std::int64_t axis, std::int64_t batch_dims);

/// Each index replaces one of its own coordinates.
Shape elements_shape(const Shape& table, const Shape& indices, std::int64_t axis);
RowMap map_elements(const Shape& table, const Indices& indices, std::int64_t axis);

/// The last axis of the indices holds coordinates.
Shape points_shape(const Shape& table, const Shape& indices, std::int64_t batch_dims);
RowMap map_points(const Shape& table, const Indices& indices, std::int64_t batch_dims);

}  // namespace lacuna::kernels
