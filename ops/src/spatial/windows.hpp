#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/src/parallel.hpp"

namespace lacuna::kernels {

/// The most cells that an axis may have with its padding, so that a position fits a 32-bit lane.
inline constexpr std::int64_t longest_axis = std::numeric_limits<std::int32_t>::max();

/// How a window moves along one axis of an image.
struct Sweep {
  struct Range {
    std::int64_t begin, end;
  };

  std::int64_t extent;  // Of the image.
  std::int64_t count;   // The places at which the window stops.
  std::int64_t taps;    // The cells that it reads at each.
  std::int64_t stride;
  std::int64_t dilation;
  // The padding at each end. A negative one crops.
  std::int64_t before = 0;
  std::int64_t after = 0;

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  /// Whether the padding makes up for the window, however it is shared between the ends. An output then stands for the
  /// cell at its own place, as in a causal convolution.
  bool keeps_places() const { return before + after == span() - 1; }
  std::int64_t position(std::int64_t window, std::int64_t tap) const {
    return window * stride + tap * dilation - before;
  }
  bool contains(std::int64_t cell) const {
    return static_cast<std::uint64_t>(cell) < static_cast<std::uint64_t>(extent);
  }

  /// The taps of a window that fall on the image.
  Range taps_inside(std::int64_t window) const {
    const std::int64_t first = position(window, 0);
    if (first >= 0 && first + span() <= extent) return {0, taps};
    const auto taps_before = [&](std::int64_t cell) {
      return std::clamp<std::int64_t>(detail::ceil_div(cell - first, dilation), 0, taps);
    };
    return {taps_before(0), taps_before(extent)};
  }

  /// The windows for which a tap falls on the image. Taps and windows play the same part in a position.
  Range windows_inside(std::int64_t tap) const {
    return Sweep{extent, taps, count, dilation, stride, before}.taps_inside(tap);
  }
};

/// How a window moves over an image.
struct Windows {
  Sweep rows, columns;

  std::int64_t cells() const { return rows.extent * columns.extent; }
  std::int64_t count() const { return rows.count * columns.count; }
  std::int64_t taps() const { return rows.taps * columns.taps; }
};

}  // namespace lacuna::kernels
