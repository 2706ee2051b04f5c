#pragma once

#include "autodiff/src/ops/spatial/windows.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {

/// A sliding axis in i64 Vars that are constants wherever they can be. The extent may be found at run time, and
/// may differ from one sample to the next, in a shape that broadcasts against the numbers of windows and cells.
struct VarSlidingAxis : kernels::SlidingAxisOf<Var> {
  /// The windows along `axis`, which counts those of `window`, over `extent` cells. If none fits, the count is at most
  /// 0.
  static VarSlidingAxis over(const Var& extent, const Integers& window, const WindowGeometry& geometry, int axis);
  /// Those over the least extent that has `count` of them.
  static VarSlidingAxis behind(const Var& count, const Integers& window, const WindowGeometry& geometry, int axis);

  /// [windows, taps]: the cells that are read, counted from the start of the padding. The count must be a scalar.
  Var padded_cells() const;

  /// The padding at the end with which rounding down gives `count` windows.
  Var needed_after = {};
};

}  // namespace lacuna::detail
