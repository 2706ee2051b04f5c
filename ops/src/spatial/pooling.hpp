#pragma once

#include "lacuna/core/tensor_ref.hpp"
#include "ops/src/spatial/windows.hpp"

// Pooling relates planes (..., H, W) and one value for each window, (..., rows, columns). A position counts the cells
// of its plane in row-major order, as i32, with -1 for none. A result is contiguous and overlaps no input.
namespace lacuna::kernels {

/// One thread's part of `max_pool`, or of `sum_pool` if `positions` is null.
struct PoolJob {
  Windows windows;
  DType dtype;
  const void* planes;
  std::int64_t size;        // The elements in all planes.
  std::int64_t begin, end;  // The planes to pool.
  void* values;
  std::int32_t* positions;
};

/// The first NaN, or else the first largest cell, of each window, and its position.
void max_pool(const Windows& windows, const TensorView& planes, const TensorRef& largest, const TensorRef& positions);

/// The sum of each window.
void sum_pool(const Windows& windows, const TensorView& planes, const TensorRef& sums);

/// The transpose of `sum_pool`: each cell gets the sum of the values of the windows that read it.
void sum_unpool(const Windows& windows, const TensorView& values, const TensorRef& planes);

/// The cell at each position, or 0 for none. Throws for a position out of range.
void read_positions(const TensorView& planes, const TensorView& positions, const TensorRef& values);

/// The transpose of `read_positions`.
void add_at_positions(const TensorView& values, const TensorView& positions, const TensorRef& planes);

/// For each window, how many of its taps fall on the image, or with `count_padding` on the image or its padding.
void window_sizes(const Windows& windows, bool count_padding, const TensorRef& sizes);

/// For each window, the boolean at its centre, or at the nearest cell if that is padding.
void window_centres(const Windows& windows, const TensorView& planes, const TensorRef& values);

/// For each cell, the boolean of the window whose middle is nearest.
void nearest_windows(const Windows& windows, const TensorView& values, const TensorRef& planes);

}  // namespace lacuna::kernels
