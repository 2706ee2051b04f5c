#pragma once

#include "autodiff/src/ops/spatial/windows.hpp"

namespace lacuna::detail {

/// As `kernels::Sweep`, in i64 Vars that are constants wherever they can be. The extent may be found at run time, and
/// may differ from one sample to the next, in a shape that broadcasts against the numbers of windows and cells.
struct VarSweep {
  /// The windows along `axis`, 0 for rows and 1 for columns, over `extent` cells. If none fits, the count is at most 0.
  static VarSweep over(const Var& extent, const Integers& window, const Motion& motion, int axis);
  /// Those over the least extent that has `count` of them.
  static VarSweep behind(const Var& count, const Integers& window, const Motion& motion, int axis);

  Var span() const;
  /// The cells from the first window's first to the last one's last.
  Var reach() const;
  /// [windows, taps]: the cells that are read, counted from the start of the padding. The count must be a scalar.
  Var padded_cells() const;
  /// How many taps of each of `windows` fall on the image or, if `count_padding`, on it and its padding.
  Var taps_inside(const Var& windows, bool count_padding) const;
  /// The cell that each of `windows` stands for, and the window that each of `cells` does. Either may be out of range.
  Var centre_cells(const Var& windows) const;
  Var nearest_windows(const Var& cells) const;

  std::int64_t stride, dilation;
  Var taps, before, after;
  Var extent = {}, count = {};
  /// The padding at the end with which rounding down gives `count` windows.
  Var needed_after = {};
};

}  // namespace lacuna::detail
