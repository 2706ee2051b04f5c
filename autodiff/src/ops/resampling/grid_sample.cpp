#include <limits>

#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/resampling/filters.hpp"
#include "autodiff/src/ops/spatial/windows.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/resampling.hpp"

namespace lacuna {
namespace detail {
namespace {

// How far beyond an edge a position can be before no tap of any filter reaches the input.
constexpr int beyond_reach = 3;

// One spatial axis of the input, as a grid sees it.
class GridAxis {
 public:
  GridAxis(const Var& cells, DType dtype, GridSampleOptions options)
      : last_(cast(cells - 1, dtype)), options_(options) {}

  // The cells are i64. With `GridPadding::zeros`, they count those of an input that has one more at each end.
  Taps taps(const Var& coordinates, Interpolation interpolation) const {
    Var positions = options_.align_corners ? (coordinates + 1) / 2 * last_ : ((coordinates + 1) * (last_ + 1) - 1) / 2;
    // A cubic filter sees the outside as more cells. For the others that is the same as moving the point inside.
    if (interpolation != Interpolation::cubic && options_.padding != GridPadding::zeros) positions = inside(positions);
    if (options_.padding != GridPadding::reflection) positions = clip(positions, -beyond_reach, last_ + beyond_reach);
    const Taps found = taps_at(positions, {interpolation, Rounding::half_to_even});
    const Var cells =
        options_.padding == GridPadding::zeros ? clip(found.cells + 1, 0, last_ + 2) : inside(found.cells);
    return {cast(where(is_nan(cells), 0, cells), DType::i64), found.weights};
  }

 private:
  Var inside(Var positions) const {
    if (options_.padding == GridPadding::reflection) {
      const double margin = options_.align_corners ? 0 : 0.5;
      const Var span = maximum(last_ + 2 * margin, 1);
      const Var phase = mod(positions + margin, 2 * span);
      positions = where(greater(phase, span), 2 * span - phase, phase) - margin;
    }
    // As in PyTorch, a point that is exactly on the border has no slope.
    return where(less_equal(positions, 0), 0, where(greater_equal(positions, last_), last_, positions));
  }

  Var last_;
  GridSampleOptions options_;
};

// Every pair of a tap of each, for an inner axis of `width` cells.
Taps crossed(const Taps& outer, const Taps& inner, const Var& width) {
  const Var cells = flatten(unsqueeze(outer.cells * width, 1) + inner.cells, 0, 1);
  return {cells, inner.weights.has_value() ? flatten(unsqueeze(outer.weights, 1) * inner.weights, 0, 1) : Var()};
}

// `cells` is x or a mask of it, with the border that `GridPadding::zeros` needs.
Var read_points(const Var& cells, const Var& grid, std::span<const GridAxis> axes, Interpolation interpolation) {
  const auto along = [&](int i) { return axes[i].taps(grid(ellipsis, -1 - i), interpolation); };
  Taps taps = along(0);
  for (int i = 1; i < std::ssize(axes); ++i) taps = crossed(taps, along(i), extent(cells, 2 + i));
  // A mask may be one for the whole batch.
  const Var rows = flatten(cells, 2);
  const Var batch = broadcast_to(rows, {extent(grid, 0), extent(rows, 1), extent(rows, 2)});
  const Var read = take(batch, transpose(taps.cells, 0, 1), 2, {.batch_dims = 1});  // [N, C, taps, points...]
  if (!taps.weights.has_value()) return squeeze(read, 2);
  return sum(chain(unsqueeze(transpose(taps.weights, 0, 1), 1), read), 2);
}

void require_grid(const Masked& x, const Masked& grid) {
  require_floating(x.dtype());
  require_same_dtype(x.dtype(), grid.dtype());
  if (x.rank() < 3 || grid.rank() != x.rank() || !extents_agree(grid.shape().dims().back(), x.rank() - 2) ||
      !extents_agree(x.shape().dims()[0], grid.shape().dims()[0])) {
    fail("needs x [N, C, ...] and a grid [N, ..., k], each with k spatial axes, not {} and {}", x.shape(),
         grid.shape());
  }
}

}  // namespace

Masked masked_grid_sample(const Masked& x, const Masked& grid, GridSampleOptions options) {
  return composite("grid_sample", x, grid, [&] {
    require_grid(x, grid);
    const int count = x.rank() - 2;
    std::vector<GridAxis> axes;
    axes.reserve(count);
    for (int i = 0; i < count; ++i) axes.emplace_back(extent(x, 2 + i), x.dtype(), options);
    Var points = grid.zero_filled();
    if (!x.shape().is_fixed() || !grid.shape().is_fixed()) {
      Dims spatial;
      for (int axis = 1; axis <= count; ++axis) spatial.push_back(axis);
      // The reshape changes nothing, but has each run check the batch and the number of coordinates.
      points = reshape(points, joined(extent(x, 0), joined(picked(sizes_of(points), spatial), count)));
    }
    const Masked source = options.padding == GridPadding::zeros ? pad(x, std::vector<PadWidth>(count, {1, 1})) : x;
    const Masked read = sample_valid(
        source, count, options.interpolation,
        [&](const Var& cells, Interpolation interpolation) { return read_points(cells, points, axes, interpolation); });
    const auto any_coordinate = [](const Var& flags) { return unsqueeze(max(flags, -1), 1); };
    const Var values =
        where(any_coordinate(is_nan(points)), std::numeric_limits<double>::quiet_NaN(), raw_values(read));
    const Var whole = has_mask(grid) ? logical_not(any_coordinate(logical_not(small_mask(grid)))) : Var();
    return MaskedAccess::make(values, both(small_mask(read), whole), MaskedAccess::names(x));
  });
}

}  // namespace detail

Var grid_sample(const Var& x, const Var& grid, GridSampleOptions options) {
  return detail::raw_values(detail::masked_grid_sample(Masked(x), Masked(grid), options));
}

}  // namespace lacuna
