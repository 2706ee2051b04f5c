#include "autodiff/src/ops/spatial/var_sliding_axis.hpp"

#include "lacuna/autodiff/creation.hpp"

namespace lacuna::detail {
namespace {

VarSlidingAxis unplaced_along(const Integers& window, const WindowGeometry& geometry, int axis) {
  return {{.taps = entry_of(window, axis),
           .stride = numbers_in(geometry.stride)[axis],
           .dilation = numbers_in(geometry.dilation)[axis],
           .before = entry_of(geometry.padding, axis),
           .after = entry_of(geometry.padding, axis + window.size())}};
}

}  // namespace

VarSlidingAxis VarSlidingAxis::over(const Var& extent, const Integers& window, const WindowGeometry& geometry,
                                    int axis) {
  VarSlidingAxis sliding = unplaced_along(window, geometry, axis);
  sliding.extent = extent;
  sliding.place(geometry.fit);
  sliding.needed_after = geometry.fit == Fit::ceil ? maximum(sliding.overhang(), 0) : sliding.after;
  return sliding;
}

VarSlidingAxis VarSlidingAxis::behind(const Var& count, const Integers& window, const WindowGeometry& geometry,
                                      int axis) {
  VarSlidingAxis open = unplaced_along(window, geometry, axis);
  open.count = count;
  return over(open.least_extent(geometry.fit), window, geometry, axis);
}

Var VarSlidingAxis::padded_cells() const { return padded_position(unsqueeze(arange(count), 1), arange(taps)); }

}  // namespace lacuna::detail
