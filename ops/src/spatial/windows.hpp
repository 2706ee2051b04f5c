#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "core/src/parallel.hpp"

namespace lacuna::kernels {

/// The most cells that an axis may have with its padding, so that a position fits a 32-bit lane.
inline constexpr std::int64_t longest_axis = std::numeric_limits<std::int32_t>::max();

/// How many windows an axis gets. The last two choose the padding themselves.
enum class Fit : std::uint8_t { floor, ceil, same, same_lower };

inline bool pads_itself(Fit fit) { return fit == Fit::same || fit == Fit::same_lower; }

namespace window_arithmetic {

// Plain numbers get the functions that Vars have, so that one formula serves both.
inline bool equal(std::int64_t a, std::int64_t b) { return a == b; }
inline bool less(std::int64_t a, std::int64_t b) { return a < b; }
inline std::int64_t where(bool condition, std::int64_t a, std::int64_t b) { return condition ? a : b; }
inline std::int64_t maximum(std::int64_t a, std::int64_t b) { return std::max(a, b); }
inline std::int64_t clip(std::int64_t x, std::int64_t low, std::int64_t high) { return std::clamp(x, low, high); }
inline std::int64_t floor_div(std::int64_t a, std::int64_t positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}

/// How a window moves along one axis of an image. `Number` is an integer or, where sizes are found at run time, an i64
/// Var.
template <class Number> struct SlidingAxisOf {
  struct Range {
    Number begin, end;
  };

  Number extent = {};  // Of the image.
  Number count = {};   // The positions at which the window stops.
  Number taps = {};    // The cells that it reads at each.
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  // The padding at each end. A negative one crops.
  Number before = {};
  Number after = {};

  Number span() const { return (taps - 1) * dilation + 1; }
  /// The cells from the first window's first to the last one's last.
  Number reach() const { return (count - 1) * stride + span(); }
  /// How far the last window goes beyond the image, which may be negative.
  Number overhang() const { return reach() - before - extent; }
  /// How far the window can move. It is negative if the window does not fit.
  Number travel(Fit fit) const { return extent + before + after - span() + (fit == Fit::ceil ? stride - 1 : 0); }
  /// The least extent that has `count` windows.
  Number least_extent(Fit fit) const { return pads_itself(fit) ? count * stride : reach() - before - after; }

  /// Sets the count from the extent, and the padding too if the fit chooses it. If no window fits, the count is at most
  /// 0.
  void place(Fit fit) {
    if (pads_itself(fit)) {
      count = divided_up(extent, stride);
      // With a stride of 1 the padding does not depend on the extent, and so can be a constant of a recording.
      const Number padding = stride == 1 ? span() - 1 : maximum(reach() - extent, 0);
      before = (padding + (fit == Fit::same_lower ? 1 : 0)) / 2;
      after = padding - before;
      return;
    }
    // The first window is counted before dividing, which rounds towards zero.
    count = (travel(fit) + stride) / stride;
    if (fit == Fit::ceil) count = where(less(start(count - 1), extent), count, count - 1);
  }

  /// The cell that a tap reads, counted from the start of the padding or from that of the image.
  Number padded_position(const Number& window, const Number& tap) const { return window * stride + tap * dilation; }
  Number position(const Number& window, const Number& tap) const { return padded_position(window, tap) - before; }
  Number start(const Number& window) const { return window * stride - before; }

  /// How many taps of a window fall on the image or, if `count_padding`, on it and its padding.
  Number count_inside(const Number& window, bool count_padding) const {
    const Number first = start(window);
    return count_padding ? taps_within(extent + after - first) : taps_within(extent - first) - taps_within(-first);
  }

  /// The cell that a window stands for, and the window that a cell does. Either may be out of range.
  Number centre_cell(const Number& window) const {
    return window * stride + where(keeps_places(), 0, (taps - 1) / 2 * dilation - before);
  }
  Number nearest_window(const Number& cell) const {
    // In half cells, since the middle of an even window lies between two. A tie goes to the earlier window.
    const Number first_middle = where(keeps_places(), 0, span() - 1 - 2 * before);
    return -floor_div(stride + first_middle - 2 * cell, 2 * stride);
  }

  bool contains(Number cell) const requires std::integral<Number> {
    return static_cast<std::uint64_t>(cell) < static_cast<std::uint64_t>(extent);
  }

  /// The taps of a window that fall on the image.
  Range taps_inside(Number window) const requires std::integral<Number> {
    const Number first = start(window);
    if (first >= 0 && first + span() <= extent) return {0, taps};
    return {taps_within(-first), taps_within(extent - first)};
  }

  /// The windows for which a tap falls on the image. Taps and windows play the same part in a position.
  Range windows_inside(Number tap) const requires std::integral<Number> {
    return SlidingAxisOf{extent, taps, count, dilation, stride, before}.taps_inside(tap);
  }

 private:
  static Number divided_up(const Number& cells, std::int64_t step) { return (cells + (step - 1)) / step; }

  // How many taps fall on a window's first `cells` cells.
  Number taps_within(const Number& cells) const { return clip(divided_up(cells, dilation), 0, taps); }

  // Whether the padding makes up for the window, however it is shared between the ends. An output then stands for the
  // cell at its own place, as in a causal convolution.
  auto keeps_places() const { return equal(before + after, span() - 1); }
};

}  // namespace window_arithmetic

using window_arithmetic::SlidingAxisOf;
using SlidingAxis = SlidingAxisOf<std::int64_t>;

/// How a window moves over an image.
struct Windows {
  SlidingAxis rows, columns;

  std::int64_t cells() const { return rows.extent * columns.extent; }
  std::int64_t count() const { return rows.count * columns.count; }
  std::int64_t taps() const { return rows.taps * columns.taps; }
};

}  // namespace lacuna::kernels
