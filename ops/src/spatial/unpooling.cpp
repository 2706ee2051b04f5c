// The kernels of pooling.hpp that move single cells, and so have no use for vectors.
#include <functional>

#include "core/src/dispatch.hpp"
#include "core/src/pool.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/spatial/pooling.hpp"
#include "ops/src/spatial/wide_windows.hpp"

namespace lacuna::kernels {
namespace {

// Moving one cell by itself, in the units of `parallel_for`.
constexpr std::int64_t cell_cost = 4;

std::int64_t plane_size(const TensorView& x) { return x.shape()[-2] * x.shape()[-1]; }

// Calls `body(plane, from, to)` with the first element of each plane of `source` and of `target`.
template <class T, class Body>
void for_each_plane(const TensorView& source, const TensorRef& target, const Body& body) {
  if (target.size() == 0) return;
  const Packed packed(source);
  const std::int64_t source_size = plane_size(source);
  const std::int64_t target_size = plane_size(target);
  T* const first = target.data<T>();
  const std::int64_t cost = cell_cost * std::max(source_size, target_size);
  detail::parallel_for(target.size() / target_size, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t plane = begin; plane < end; ++plane) {
      body(plane, packed.data<T>() + plane * source_size, first + plane * target_size);
    }
  });
}

// Whether a position stands for a cell, and not for none.
bool is_cell(std::int64_t position, std::int64_t cells) {
  if (static_cast<std::uint64_t>(position) < static_cast<std::uint64_t>(cells)) [[likely]] {
    return true;
  }
  if (position != -1) detail::fail("position {} is out of range for a plane of {} cells", +position, +cells);
  return false;
}

// Each boolean of `target` is the one of `source` whose row and column `pick(sliding, index)` gives, or the
// nearest.
template <class Pick>
void resample(const Windows& windows, const TensorView& source, const TensorRef& target, const Pick& pick) {
  if (source.size() == 0 || target.size() == 0) return void(std::fill_n(target.data<bool>(), target.size(), false));
  const auto picks = [&](const SlidingAxis& sliding, int axis) {
    detail::Scratch<std::int64_t> indices(target.shape()[axis]);
    for (std::int64_t index = 0; index < target.shape()[axis]; ++index) {
      indices[index] = std::clamp<std::int64_t>(pick(sliding, index), 0, source.shape()[axis] - 1);
    }
    return indices;
  };
  const auto rows = picks(windows.rows, -2);
  const auto columns = picks(windows.columns, -1);
  const std::int64_t source_width = source.shape()[-1];
  for_each_plane<bool>(source, target, [&](std::int64_t, const bool* from, bool* to) {
    for (const std::int64_t row : std::span(rows.data(), target.shape()[-2])) {
      for (const std::int64_t column : std::span(columns.data(), target.shape()[-1])) {
        *to++ = from[row * source_width + column];
      }
    }
  });
}

}  // namespace

void sum_unpool(const Windows& windows, const TensorView& values, const TensorRef& planes) {
  if (would_drift(windows, planes.dtype())) return run_in_f64(sum_unpool, windows, values, planes);
  const SlidingAxis& rows = windows.rows;
  const SlidingAxis& columns = windows.columns;
  detail::dispatch_floating(planes.dtype(), [&]<class T>() {
    for_each_plane<T>(values, planes, [&](std::int64_t, const T* from, T* to) {
      // Across first, one cell at a time, and then down, where whole rows are added.
      const detail::Scratch<T> lines(rows.count * columns.extent);
      std::fill_n(lines.data(), rows.count * columns.extent, T{0});
      for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
        const SlidingAxis::Range inside = columns.windows_inside(tap);
        for (std::int64_t row = 0; row < rows.count; ++row) {
          for (std::int64_t column = inside.begin; column < inside.end; ++column) {
            lines[row * columns.extent + columns.position(column, tap)] += from[row * columns.count + column];
          }
        }
      }
      std::fill_n(to, windows.cells(), T{0});
      for (std::int64_t row = 0; row < rows.count; ++row) {
        const T* line = lines.data() + row * columns.extent;
        const SlidingAxis::Range taps = rows.taps_inside(row);
        for (std::int64_t tap = taps.begin; tap < taps.end; ++tap) {
          T* cells = to + rows.position(row, tap) * columns.extent;
          std::transform(cells, cells + columns.extent, line, cells, std::plus());
        }
      }
    });
  });
}

void read_positions(const TensorView& planes, const TensorView& positions, const TensorRef& values) {
  const Packed packed(positions);
  const std::int64_t cells = plane_size(planes);
  const std::int64_t count = plane_size(values);
  detail::dispatch_floating(values.dtype(), [&]<class T>() {
    for_each_plane<T>(planes, values, [&](std::int64_t plane, const T* from, T* to) {
      for (const std::int64_t position : std::span(packed.data<std::int32_t>() + plane * count, count)) {
        *to++ = is_cell(position, cells) ? from[position] : T{0};
      }
    });
  });
}

void add_at_positions(const TensorView& values, const TensorView& positions, const TensorRef& planes) {
  const Packed packed(positions);
  const std::int64_t cells = plane_size(planes);
  const std::int64_t count = plane_size(values);
  detail::dispatch_floating(planes.dtype(), [&]<class T>() {
    for_each_plane<T>(values, planes, [&](std::int64_t plane, const T* from, T* to) {
      std::fill_n(to, cells, T{0});
      const std::int32_t* place = packed.data<std::int32_t>() + plane * count;
      for (const std::int32_t* const end = place + count; place != end;) {
        const std::int32_t position = *place++;
        T term = *from++;
        // Wide windows that overlap share their largest cell with many neighbours, whose terms would drift.
        if (place != end && *place == position) [[unlikely]] {
          double run = term;
          for (; place != end && *place == position; ++place) run += *from++;
          term = static_cast<T>(run);
        }
        if (is_cell(position, cells)) to[position] += term;
      }
    });
  });
}

void window_sizes(const Windows& windows, bool count_padding, const TensorRef& sizes) {
  detail::dispatch_floating(sizes.dtype(), [&]<class T>() {
    T* to = sizes.data<T>();
    for (std::int64_t row = 0; row < windows.rows.count; ++row) {
      const std::int64_t height = windows.rows.count_inside(row, count_padding);
      for (std::int64_t column = 0; column < windows.columns.count; ++column) {
        *to++ = static_cast<T>(height * windows.columns.count_inside(column, count_padding));
      }
    }
  });
}

void window_centres(const Windows& windows, const TensorView& planes, const TensorRef& values) {
  resample(windows, planes, values,
           [](const SlidingAxis& sliding, std::int64_t window) { return sliding.centre_cell(window); });
}

void nearest_windows(const Windows& windows, const TensorView& values, const TensorRef& planes) {
  resample(windows, values, planes,
           [](const SlidingAxis& sliding, std::int64_t cell) { return sliding.nearest_window(cell); });
}

}  // namespace lacuna::kernels
