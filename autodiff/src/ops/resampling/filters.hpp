#pragma once

#include <functional>
#include <span>

#include "lacuna/autodiff/spatial.hpp"

// Reading an array between its cells. A position counts cells from the centre of the first.
namespace lacuna::detail {

/// How `Interpolation::nearest` chooses a cell.
enum class Rounding : std::uint8_t { half_up, half_down, half_to_even, down, up };

struct Filter {
  Interpolation interpolation = Interpolation::nearest;
  Rounding rounding = Rounding::half_up;
  /// The slope of the cubic kernel at a distance of one cell.
  double cubic_slope = -0.75;
  /// Whether `resample` leaves out the cells beyond an edge. Otherwise they repeat the last one.
  bool stops_at_edges = false;

  Filter with(Interpolation other) const { return {other, rounding, cubic_slope, stops_at_edges}; }
};

/// The cells that are read for some positions, on a new first axis. They are whole numbers in the positions' dtype, and
/// may lie beyond the edges.
struct Taps {
  Var cells;
  Var weights = {};  // No value for `nearest`, which has one tap.
};

/// `stretch`, if it has a value, is a scalar of at least 1 that widens the filter. The weights then lack their divisor.
Taps taps_at(const Var& positions, const Filter& filter, const Var& stretch = {});

/// Where the outputs lie along one axis of the input.
struct AxisSamples {
  int axis;
  Var positions;     // A floating list.
  Var stretch = {};  // As for `taps_at`.
};

/// x at the given positions, along one axis after another.
Var resample(Var x, std::span<const AxisSamples> axes, const Filter& filter);

/// A function that reads its argument at some positions.
using Sampler = std::function<Var(const Var&, Interpolation)>;

/// The mask rule of every op that interpolates. The last `axes` axes of x are the ones that `sample` works along.
Masked sample_valid(const Masked& x, int axes, Interpolation interpolation, const Sampler& sample);

}  // namespace lacuna::detail
