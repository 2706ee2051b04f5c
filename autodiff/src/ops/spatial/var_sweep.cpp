#include "autodiff/src/ops/spatial/var_sweep.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {
namespace {

VarSweep unplaced_along(const Integers& window, const Motion& motion, int axis) {
  return {.stride = numbers_in(motion.stride)[axis],
          .dilation = numbers_in(motion.dilation)[axis],
          .taps = entry_of(window, axis),
          .before = entry_of(motion.padding, axis),
          .after = entry_of(motion.padding, axis + 2)};
}

Var keeps_places(const VarSweep& sweep) { return equal(sweep.before + sweep.after, sweep.span() - 1); }

}  // namespace

VarSweep VarSweep::over(const Var& extent, const Integers& window, const Motion& motion, int axis) {
  const Fit fit = motion.fit;
  VarSweep sweep = unplaced_along(window, motion, axis);
  sweep.extent = extent;
  if (pads_itself(fit)) {
    sweep.count = (extent + (sweep.stride - 1)) / sweep.stride;
    // With a stride of 1 the padding does not depend on the extent, and so can be a constant.
    const Var padding = sweep.stride == 1 ? sweep.span() - 1 : maximum(sweep.reach() - extent, 0);
    sweep.before = (padding + (fit == Fit::same_lower ? 1 : 0)) / 2;
    sweep.after = padding - sweep.before;
  } else {
    const Var travel = extent + sweep.before + sweep.after - sweep.span();
    // The first window is counted before dividing, which rounds towards zero.
    sweep.count = (travel + (fit == Fit::ceil ? 2 * sweep.stride - 1 : sweep.stride)) / sweep.stride;
  }
  sweep.needed_after = sweep.after;
  if (fit == Fit::ceil) {
    const Var last_start = (sweep.count - 1) * sweep.stride - sweep.before;
    sweep.count -= cast(greater_equal(last_start, extent), DType::i64);
    sweep.needed_after = maximum(sweep.reach() - sweep.before - extent, 0);
  }
  return sweep;
}

VarSweep VarSweep::behind(const Var& count, const Integers& window, const Motion& motion, int axis) {
  VarSweep open = unplaced_along(window, motion, axis);
  open.count = count;
  const Var least = pads_itself(motion.fit) ? count * open.stride : open.reach() - open.before - open.after;
  return over(least, window, motion, axis);
}

Var VarSweep::span() const { return (taps - 1) * dilation + 1; }

Var VarSweep::reach() const { return (count - 1) * stride + span(); }

Var VarSweep::padded_cells() const { return unsqueeze(arange(count) * stride, 1) + arange(taps) * dilation; }

Var VarSweep::taps_inside(const Var& windows, bool count_padding) const {
  const Var first = windows * stride - before;
  const auto taps_before = [&](const Var& cell) { return clip((cell - first + (dilation - 1)) / dilation, 0, taps); };
  return count_padding ? taps_before(extent + after) : taps_before(extent) - taps_before(zeros({}, DType::i64));
}

Var VarSweep::centre_cells(const Var& windows) const {
  return windows * stride + where(keeps_places(*this), 0, (taps - 1) / 2 * dilation - before);
}

// In half cells, since the middle of an even window lies between two. A tie goes to the earlier window.
Var VarSweep::nearest_windows(const Var& cells) const {
  const Var first_middle = where(keeps_places(*this), 0, span() - 1 - 2 * before);
  return -floor_div(stride + first_middle - 2 * cells, 2 * stride);
}

}  // namespace lacuna::detail
