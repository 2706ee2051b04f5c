#include "autodiff/src/ops/spatial/own_windows.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"

// Here an axis is counted from the end: -1 for columns, -2 for rows and -3 for depth.
namespace lacuna::detail {
namespace {

Dims all_but(int axis, int axes) {
  Dims others;
  for (int other = -axes; other < 0; ++other) {
    if (other != axis) others.push_back(other);
  }
  return others;
}

// 0, 1, 2, ... along one of `axes` axes.
Var numbered(const Var& count, int axis, int axes) { return unsqueeze(arange(count), all_but(axis, axes)); }
Var positions_in(const Var& planes, int axis, int axes) { return numbered(extent(planes, axis), axis, axes); }

Var own_extent(const Var& present, int axis, int axes) {
  const Var occupied = max(present, all_but(axis, axes), {.keep_dims = true});
  return maximum(max(where(occupied, positions_in(present, axis, axes) + 1, 0), axis, {.keep_dims = true}), 0);
}

}  // namespace

OwnWindows::OwnWindows(const Var& present, const WindowShape& windows) : windows_(windows) {
  for (int i = 0; i < axes(); ++i) {
    extents_.push_back(own_extent(present, i - axes(), axes()));
    sliding_axes_.push_back((windows.transposed ? VarSlidingAxis::behind : VarSlidingAxis::over)(
        extents_[i], windows.pool.window, windows.pool, i));
  }
}

bool OwnWindows::need_aligning() const {
  const auto skips_cells = [](const VarSlidingAxis& sliding) { return sliding.stride > 1; };
  return !windows_.transposed && pads_itself(windows_.pool.fit) && std::ranges::any_of(sliding_axes_, skips_cells);
}

Masked OwnWindows::aligned(Masked x) const {
  for (int i = 0; i < axes(); ++i) {
    if (numbers_in(windows_.pool.window)[i] == 1) continue;
    const int axis = i - axes();
    const VarSlidingAxis& sliding = sliding_axes_[i];
    // The most padding that any image can have, which makes room for as many windows as `same` gives.
    const Var positions = numbered(extent(x, axis) + sliding.span() - 1, axis, axes());
    const Var cells = positions - broadcast_to(sliding.before, sizes_of(sliding.extent));
    const Var inside = logical_and(greater_equal(cells, 0), less(cells, sliding.extent));
    x = take_along_axis(x, Masked(cells, inside), axis);
  }
  return x;
}

Var OwnWindows::valid_outputs(const Var& some_valid, const Var& outputs) const {
  Var valid = some_valid;
  for (int i = 0; i < axes(); ++i) {
    const int axis = i - axes();
    const VarSlidingAxis& sliding = sliding_axes_[i];
    const Var positions = positions_in(outputs, axis, axes());
    const Var centres = windows_.transposed ? sliding.nearest_window(positions) : sliding.centre_cell(positions);
    const Var exists =
        logical_and(less(positions, windows_.transposed ? sliding.extent : sliding.count), greater(extents_[i], 0));
    valid = take_along_axis(valid, Masked(clip(centres, 0, extents_[i] - 1), exists), axis).zero_filled();
  }
  return valid;
}

Var OwnWindows::sizes(const Var& outputs, bool count_padding) const {
  const auto along = [&](int i) {
    return sliding_axes_[i].count_inside(positions_in(outputs, i - axes(), axes()), count_padding);
  };
  Var taps = along(0);
  for (int i = 1; i < axes(); ++i) taps = taps * along(i);
  return taps;
}

}  // namespace lacuna::detail
