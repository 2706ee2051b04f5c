#pragma once

#include <optional>

#include "lacuna/autodiff/random.hpp"

/// @file
/// Gaps in time. The examples are for x = [--, 1, --, --, 7, --]. An axis is a number or a name.
///
/// `times` gives each step's time, in any dtype of numbers. It is [steps], or has the axes of x up to that of the
/// steps, or all of them. An entry whose time is hidden takes no part. Times that run backwards across a gap are an
/// error.
namespace lacuna {

/// Options for `fill_forward` and `fill_backward`.
struct FillOptions {
  /// Reach at most this many steps from a valid entry.
  std::optional<std::int64_t> limit = std::nullopt;
};

/// Repeats the last valid entry: [--, 1, 1, 1, 7, 7].
Masked fill_forward(const Masked& x, const Axes& axis, FillOptions options = {});

/// Repeats the next valid entry: [1, 1, 7, 7, 7, --].
Masked fill_backward(const Masked& x, const Axes& axis, FillOptions options = {});

/// Options for `interpolate`.
struct InterpolateOptions {
  /// Without them the steps are evenly spaced.
  std::optional<MaybeMasked> times = std::nullopt;
  /// Repeat the first and the last valid entry out to the ends.
  bool extend = false;
};

/// Draws straight lines through the gaps of floating-point values: [--, 1, 3, 5, 7, --]. Between two entries of one
/// time it gives their mean.
Masked interpolate(const Masked& x, const Axes& axis, const InterpolateOptions& options = {});

/// Options for `time_since_valid`.
struct TimeSinceOptions {
  /// Without them it counts steps.
  std::optional<MaybeMasked> times = std::nullopt;
};

/// How long ago the last valid entry was, in the dtype of x: [--, 0, 1, 2, 0, 1].
Masked time_since_valid(const Masked& x, const Axes& axis, const TimeSinceOptions& options = {});

/// Each entry less the one before it, so the axis is one shorter. It is valid where both are.
Var diff(const Var& x, const Axes& axis);
Masked diff(const Masked& x, const Axes& axis);

/// Options for `windows`.
struct WindowsOptions {
  /// From the start of one window to that of the next.
  std::int64_t step = 1;
};

/// x [steps, ...] as a view [count, length, ...]. Steps that do not fill a last window are left out, and having too few
/// for one is an error.
Var windows(const Var& x, std::int64_t length, WindowsOptions options = {});
Masked windows(const Masked& x, std::int64_t length, WindowsOptions options = {});

/// x [..., n] as a model's input [..., 2n]: the values with 0 in the gaps, and then the mask as 0 and 1.
Var with_indicator(const Masked& x);

/// Options for `hold_out`.
struct HoldOutOptions {
  /// Take out runs of this many steps, at other places in each series. Runs may touch, and the ends cut them short.
  std::int64_t span = 1;
  /// The one axis along which the runs lie.
  Axes axis = 0;
};

/// Two masks for the same values. Each valid entry is valid in exactly one.
struct HeldOut {
  /// The entries that were not held out.
  Masked kept;
  /// Those that were.
  Masked held;
};

/// Holds out each valid entry with the probability `share`.
HeldOut hold_out(Rng& rng, const Masked& x, double share, const HoldOutOptions& options = {});

}  // namespace lacuna
