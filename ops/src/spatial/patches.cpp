#include "ops/src/spatial/patches.hpp"

#include <numeric>

#include "core/src/shape_rules.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/spatial/patches.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/spatial/taps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// One vector's width of one copy, from top to bottom. It stands alone so that its loop has all that it needs in
// registers.
template <class T, int Stride>
HWY_NOINLINE void copy_strip(const Unfolding<T>& job, const TapReader<T, Stride>& shared_reader, std::int64_t plane,
                             std::int64_t column, std::int64_t count, T* to) {
  const TapReader<T, Stride> reader = shared_reader;  // A local copy, which stores cannot be taken to change.
  const Mask<T> inside = reader.inside(reader.columns(column));
  const auto cells = static_cast<std::uint64_t>(job.windows.cells());
  const std::int64_t top = job.tile.row * job.windows.rows.stride * job.windows.columns.extent;
  const std::int64_t pitch = job.pitch;
  for (const std::int64_t line : job.source_lines) {
    Vec<T> values = hn::Zero(Tag<T>());
    if (static_cast<std::uint64_t>(top + line) < cells) {
      values = hn::IfThenElseZero(inside, reader.read(plane + column + top + line, count));
    }
    store(values, to);
    to += pitch;
  }
}

template <class T, int Stride> void copy_rows_at(const Unfolding<T>& job) {
  const SlidingAxis& columns = job.windows.columns;
  const TapReader<T, Stride> reader(job.images, columns);
  T* copy = job.copies;
  for (std::int64_t plane = job.first_plane; plane < job.first_plane + job.channels; ++plane) {
    for (std::int64_t tap = 0; tap < columns.taps; ++tap, copy += job.copy_size) {
      // From right to left, so that what runs over is written again by the first vector of the next row.
      for (std::int64_t at = (job.tile.width - 1) / lanes<T> * lanes<T>; at >= 0; at -= lanes<T>) {
        copy_strip(job, reader, plane * job.windows.cells(), columns.position(job.tile.column + at, tap),
                   job.tile.width - at, copy + at);
      }
    }
  }
}

// Where a copy's rows follow each other in the plane and are as long as the plane's, it is the plane itself, shifted
// and with its edges cleared. Every store is then whole and aligned, and all channels share the work of finding the
// edges.
template <class T> void copy_shifted(const Unfolding<T>& shared_job) {
  const Unfolding<T> job = shared_job;  // A local copy, which stores cannot be taken to change.
  const SlidingAxis& columns = job.windows.columns;
  const TapReader<T, 1> reader(job.images, columns);
  const std::int64_t cells = job.windows.cells();
  const std::int64_t size = std::ssize(job.source_lines) * columns.extent;
  const std::int64_t first = job.tile.row * job.windows.rows.stride * columns.extent + job.source_lines[0];
  const std::int64_t above = std::clamp<std::int64_t>(-first, 0, size);
  const Positions<T> in_plane = same_position<T>(std::clamp<std::int64_t>(cells - first, above, size) - above);

  hwy::MakeUnsigned<T> first_columns[lanes<T>];
  for (int lane = 0, column = 0; lane < lanes<T>; ++lane, column = column + 1 < columns.extent ? column + 1 : 0) {
    first_columns[lane] = column;
  }
  Positions<T> lane_columns = hn::LoadU(PositionTag<T>(), first_columns);
  const Positions<T> advance = same_position<T>(lanes<T> % columns.extent);
  for (std::int64_t at = 0; at < size; at += lanes<T>) {
    const Mask<T> on_a_row = hn::RebindMask(Tag<T>(), hn::Lt(reader.columns(at - above), in_plane));
    for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
      const std::int64_t shift = columns.position(0, tap);
      const Mask<T> inside = hn::And(on_a_row, reader.inside(lane_columns + same_position<T>(shift)));
      std::int64_t source = job.first_plane * cells + first + shift + at;
      T* to = job.copies + tap * job.copy_size + at;
      for (std::int64_t left = job.channels; left > 0; --left, source += cells, to += columns.taps * job.copy_size) {
        store(hn::IfThenElseZero(inside, reader.read(source, lanes<T>)), to);
      }
    }
    lane_columns = lane_columns + advance;
    const auto stays = hn::RebindMask(PositionTag<T>(), reader.inside(lane_columns));
    lane_columns = hn::IfThenElse(stays, lane_columns, lane_columns - same_position<T>(columns.extent));
  }
}

template <class T> void copy_rows(const Unfolding<T>& job) {
  if (job.is_shift) return copy_shifted(job);
  if (job.windows.columns.stride == 1) return copy_rows_at<T, 1>(job);
  if (job.windows.columns.stride == 2) return copy_rows_at<T, 2>(job);
  copy_rows_at<T, any_stride>(job);
}

void copy_rows_f32(const Unfolding<float>& job) { copy_rows(job); }
void copy_rows_f64(const Unfolding<double>& job) { copy_rows(job); }

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {
namespace {

using detail::ceil_div;
using detail::multiply_extents;

HWY_EXPORT(copy_rows_f32);
HWY_EXPORT(copy_rows_f64);

void run(const Unfolding<float>& job) { HWY_DYNAMIC_DISPATCH(copy_rows_f32)(job); }
void run(const Unfolding<double>& job) { HWY_DYNAMIC_DISPATCH(copy_rows_f64)(job); }

// The weights of one output in one piece. It keeps what a tile reads in the first-level cache, and bounds the length
// of a running sum.
constexpr std::int64_t deepest_piece = 256;
// The patches of one piece stay well inside the second-level cache.
constexpr std::int64_t piece_bytes = 128 << 10;
// A shorter tile would waste much of its last vector, and a longer one would push its output out of the cache.
constexpr std::int64_t shortest_tile = 192;
constexpr std::int64_t longest_tile = 2048;
constexpr std::int64_t cache_line = 64;

// The size of parts of `total` that are nearly even and at most `most`.
std::int64_t even_part(std::int64_t total, std::int64_t most) {
  return total == 0 ? 1 : ceil_div(total, ceil_div(total, std::max<std::int64_t>(most, 1)));
}

}  // namespace

Tiling::Tiling(const Windows& windows, std::int64_t channels, int element_size)
    : windows_(windows), channels_(even_part(channels, deepest_piece / windows.taps())) {
  const std::int64_t tile =
      std::clamp(piece_bytes / (channels_ * windows.columns.taps * element_size), shortest_tile, longest_tile);
  width_ = even_part(windows.columns.count, tile);
  tiles_across_ = ceil_div(windows.columns.count, width_);
  height_ = tiles_across_ > 1 ? 1 : even_part(windows.rows.count, tile / width_);
}

Tile Tiling::tile(std::int64_t index) const {
  const std::int64_t row = index / tiles_across_ * height_;
  const std::int64_t column = index % tiles_across_ * width_;
  const std::int64_t width = std::min(width_, windows_.columns.count - column);
  const std::int64_t height = std::min(height_, windows_.rows.count - row);
  return {row, column, width, row * windows_.columns.count + column, height * width};
}

template <class T> Patches<T>::Patches(const Tiling& tiling) : tiling_(tiling) {
  const SlidingAxis& rows = tiling.windows().rows;
  const std::int64_t tap_columns = tiling.windows().columns.taps;

  // Taps that are `period` apart read the same image rows, some windows apart, so they share a run of the copy.
  const std::int64_t common = std::gcd(rows.stride, rows.dilation);
  const std::int64_t period = rows.stride / common;
  const std::int64_t shift = std::min(rows.dilation / common, tiling.height());
  const std::int64_t run = tiling.height() + (rows.taps - 1) / period * shift;
  copy_rows_ = std::min(period, rows.taps) * run;

  // A spare line takes the vector that runs over, and an odd count of lines spreads the copies over the cache's sets.
  constexpr std::int64_t line = cache_line / sizeof(T);
  copy_size_ = ((ceil_div(copy_rows_ * tiling.width(), line) + 1) | 1) * line;
  const std::int64_t size = multiply_extents(copy_size_, tiling.channels() * tap_columns);
  copies_ = detail::Scratch<T>(size);
  std::fill_n(copies_.data(), size, T{0});

  source_lines_ = detail::Scratch<std::int64_t>(copy_rows_);
  std::fill_n(source_lines_.data(), copy_rows_, std::numeric_limits<std::int64_t>::min());
  offsets_ = detail::Scratch<std::int64_t>(tiling.channels() * tiling.windows().taps());
  for (std::int64_t tap = 0; tap < rows.taps; ++tap) {
    const std::int64_t start = tap % period * run + tap / period * shift;
    for (std::int64_t row = 0; row < tiling.height(); ++row)
      source_lines_[start + row] = rows.position(row, tap) * tiling.windows().columns.extent;
    for (std::int64_t channel = 0; channel < tiling.channels(); ++channel) {
      for (std::int64_t column = 0; column < tap_columns; ++column) {
        offsets_[(channel * rows.taps + tap) * tap_columns + column] =
            (channel * tap_columns + column) * copy_size_ + start * tiling.width();
      }
    }
  }

  const SlidingAxis& columns = tiling.windows().columns;
  is_shift_ = columns.stride == 1 && columns.count == columns.extent && tiling.width() == columns.extent &&
              rows.stride == 1 && rows.dilation <= tiling.height();
}

template <class T>
void Patches<T>::unfold(std::span<const T> images, std::int64_t first_plane, std::int64_t channels, const Tile& tile) {
  run(Unfolding<T>{.images = images,
                   .first_plane = first_plane,
                   .channels = channels,
                   .windows = tiling_.windows(),
                   .tile = tile,
                   .source_lines = std::span(source_lines_.data(), copy_rows_),
                   .copies = copies_.data(),
                   .copy_size = copy_size_,
                   .pitch = tiling_.width(),
                   .is_shift = is_shift_});
}

template class Patches<float>;
template class Patches<double>;

}  // namespace lacuna::kernels
#endif
