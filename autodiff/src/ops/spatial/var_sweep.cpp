#include "autodiff/src/ops/spatial/var_sweep.hpp"

#include "lacuna/autodiff/creation.hpp"

namespace lacuna::detail {
namespace {

VarSweep unplaced_along(const Integers& window, const Motion& motion, int axis) {
  return {{.taps = entry_of(window, axis),
           .stride = numbers_in(motion.stride)[axis],
           .dilation = numbers_in(motion.dilation)[axis],
           .before = entry_of(motion.padding, axis),
           .after = entry_of(motion.padding, axis + window.size())}};
}

}  // namespace

VarSweep VarSweep::over(const Var& extent, const Integers& window, const Motion& motion, int axis) {
  VarSweep sweep = unplaced_along(window, motion, axis);
  sweep.extent = extent;
  sweep.place(motion.fit);
  sweep.needed_after = motion.fit == Fit::ceil ? maximum(sweep.overhang(), 0) : sweep.after;
  return sweep;
}

VarSweep VarSweep::behind(const Var& count, const Integers& window, const Motion& motion, int axis) {
  VarSweep open = unplaced_along(window, motion, axis);
  open.count = count;
  return over(open.least_extent(motion.fit), window, motion, axis);
}

Var VarSweep::padded_cells() const { return padded_position(unsqueeze(arange(count), 1), arange(taps)); }

}  // namespace lacuna::detail
