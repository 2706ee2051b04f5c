#pragma once

#include <span>

#include "core/src/pool.hpp"
#include "ops/src/gemm/gemm.hpp"
#include "ops/src/spatial/windows.hpp"

namespace lacuna::kernels {

/// Windows that follow each other in the output: whole rows, or a part of one row.
struct Tile {
  std::int64_t row, column;
  std::int64_t width;
  std::int64_t first, count;  // Among all windows, in row-major order.
};

/// How a convolution is cut into pieces that stay in the cache. It depends on the shapes alone.
class Tiling {
 public:
  Tiling(const Windows& windows, std::int64_t channels, int element_size);

  const Windows& windows() const { return windows_; }
  /// The most channels in one piece.
  std::int64_t channels() const { return channels_; }
  /// The size of the largest tile.
  std::int64_t height() const { return height_; }
  std::int64_t width() const { return width_; }

  std::int64_t tile_count() const { return detail::ceil_div(windows_.rows.count, height_) * tiles_across_; }
  Tile tile(std::int64_t index) const;

 private:
  Windows windows_;
  std::int64_t channels_, height_, width_, tiles_across_;
};

/// The work of one `Patches::unfold`.
template <class T> struct Unfolding {
  std::span<const T> images;
  std::int64_t first_plane, channels;
  Windows windows;
  Tile tile;
  /// Where in its plane each row of a copy starts, for the topmost tile. Outside the plane is padding.
  std::span<const std::int64_t> source_lines;
  T* copies;
  std::int64_t copy_size, pitch;
  /// Whether each copy is one run of its plane, but for the padding.
  bool is_shift;
};

/// What the windows of a tile see in a few channels: a matrix with a row for each channel and tap, and a column for
/// each window. It keeps one padded copy of a channel for each column of taps, in which a row is as long as a row of
/// windows. The taps of that column are then the same copy from different rows on, so they take no more room.
template <class T> class Patches {
 public:
  explicit Patches(const Tiling& tiling);

  /// Reads `channels` planes of `images`, from `first_plane` on.
  void unfold(std::span<const T> images, std::int64_t first_plane, std::int64_t channels, const Tile& tile);

  /// The row for weight i, of [channel, tap row, tap column], starts at `data() + offsets()[i]`. A vector may be read
  /// past its end.
  const T* data() const { return copies_.data(); }
  const std::int64_t* offsets() const { return offsets_.data(); }

  /// The rows [channel, tap column] for one row of taps.
  Matrix<T> for_tap_row(std::int64_t tap) const {
    return {data() + offsets_[tap * tiling_.windows().columns.taps], copy_size_};
  }

 private:
  const Tiling& tiling_;
  std::int64_t copy_rows_;
  std::int64_t copy_size_;
  bool is_shift_;
  detail::Scratch<std::int64_t> source_lines_;
  detail::Scratch<std::int64_t> offsets_;
  detail::Scratch<T> copies_;
};

}  // namespace lacuna::kernels
