#include "autodiff/src/ops/spatial/own_windows.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"

// Here an axis is 0 for rows and 1 for columns.
namespace lacuna::detail {
namespace {

// 0, 1, 2, ... along one axis of a plane.
Var numbered(const Var& count, int axis) { return unsqueeze(arange(count), 1 - axis); }
Var places_in(const Var& planes, int axis) { return numbered(extent(planes, axis - 2), axis); }

Var own_extent(const Var& present, int axis) {
  const Var occupied = max(present, -1 - axis, {.keep_dims = true});
  return maximum(max(where(occupied, places_in(present, axis) + 1, 0), axis - 2, {.keep_dims = true}), 0);
}

}  // namespace

OwnWindows::OwnWindows(const Var& present, const WindowShape& windows) : windows_(windows) {
  for (const int axis : {0, 1}) {
    extents_[axis] = own_extent(present, axis);
    sweeps_[axis] = (windows.transposed ? VarSweep::behind : VarSweep::over)(extents_[axis], windows.pool.window,
                                                                             windows.pool, axis);
  }
}

bool OwnWindows::need_aligning() const {
  return !windows_.transposed && pads_itself(windows_.pool.fit) && (sweeps_[0].stride > 1 || sweeps_[1].stride > 1);
}

Masked OwnWindows::aligned(Masked x) const {
  for (const int axis : {0, 1}) {
    if (numbers_in(windows_.pool.window)[axis] == 1) continue;
    const VarSweep& sweep = sweeps_[axis];
    // The most padding that any image can have, which makes room for as many windows as `same` gives.
    const Var places = numbered(extent(x, axis - 2) + sweep.span() - 1, axis);
    const Var cells = places - broadcast_to(sweep.before, sizes_of(sweep.extent));
    const Var inside = logical_and(greater_equal(cells, 0), less(cells, sweep.extent));
    x = take_along_axis(x, Masked(cells, inside), axis - 2);
  }
  return x;
}

Var OwnWindows::valid_outputs(const Var& some_valid, const Var& outputs) const {
  Var valid = some_valid;
  for (const int axis : {0, 1}) {
    const VarSweep& sweep = sweeps_[axis];
    const Var places = places_in(outputs, axis);
    const Var centres = windows_.transposed ? sweep.nearest_window(places) : sweep.centre_cell(places);
    const Var exists =
        logical_and(less(places, windows_.transposed ? sweep.extent : sweep.count), greater(extents_[axis], 0));
    valid = take_along_axis(valid, Masked(clip(centres, 0, extents_[axis] - 1), exists), axis - 2).zero_filled();
  }
  return valid;
}

Var OwnWindows::sizes(const Var& outputs, bool count_padding) const {
  return sweeps_[0].count_inside(places_in(outputs, 0), count_padding) *
         sweeps_[1].count_inside(places_in(outputs, 1), count_padding);
}

}  // namespace lacuna::detail
