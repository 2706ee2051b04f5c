#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/resampling/filters.hpp"
#include "autodiff/src/ops/spatial/windows.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/resampling.hpp"

namespace lacuna {
namespace detail {
namespace {

// From `before` cells to `after`. Each position is one quotient of whole numbers, so a tie is found as one.
AxisSamples evenly_spaced(int axis, const Var& before, const Var& after, ResizeOptions options) {
  const int ends = options.coordinates == ResizeCoordinates::align_corners ? 1 : 0;
  const Var span = cast(before - ends, DType::f64);
  const Var steps = cast(maximum(after - ends, 1), DType::f64);
  const Var indices = cast(arange(after), DType::f64);
  const Var positions = options.coordinates == ResizeCoordinates::half_pixel
                            ? ((2 * indices + 1) * span - steps) / (2 * steps)
                            : indices * span / steps;
  return {axis, positions, options.antialias ? maximum(span / steps, 1) : Var()};
}

// The axes that may change, from the last, along which reading is dearest and an enlarged image still smallest.
std::vector<AxisSamples> samples_for(const Var& x, const Integers& size, ResizeOptions options) {
  const Dims& wanted = IntegersAccess::known(size);
  if (wanted.empty() || wanted.size() > x.rank()) {
    fail("the size {} must have an extent for at least one axis of {}, and at most for all", list_text(wanted),
         x.shape());
  }
  std::vector<AxisSamples> axes;
  for (int i = wanted.size() - 1; i >= 0; --i) {
    const int axis = x.rank() - wanted.size() + i;
    const std::int64_t before = x.shape().dims()[axis];
    if (wanted[i] != any_size && (wanted[i] < 0 || (wanted[i] > 0 && before == 0))) {
      fail("the shape {} cannot be given the size {}", x.shape(), list_text(wanted));
    }
    if (wanted[i] == before && before != any_size) continue;
    // By way of a shape, which cannot be negative when a Graph runs either.
    const Var after = wanted[i] == any_size ? extent(zeros(entry_of(size, i)), 0) : entry_of(size, i);
    axes.push_back(evenly_spaced(axis, extent(x, axis), after, options));
  }
  return axes;
}

Masked resized(std::string_view op, const Masked& x, const Integers& size, ResizeOptions options) {
  return composite(op, x, [&] {
    if (options.interpolation != Interpolation::nearest) require_floating(x.dtype());
    const std::vector<AxisSamples> axes = samples_for(raw_values(x), size, options);
    const Filter filter{
        .rounding = options.coordinates == ResizeCoordinates::asymmetric ? Rounding::down : Rounding::half_up,
        .cubic_slope = options.antialias ? -0.5 : -0.75,
        .stops_at_edges = options.antialias};
    return sample_valid(x, size.size(), options.interpolation, [&](const Var& cells, Interpolation interpolation) {
      return resample(cells, axes, filter.with(interpolation));
    });
  });
}

Masked enlarged(std::string_view op, int axes, const Masked& x, const PerAxis& factor, UpsampleOptions options) {
  if (x.rank() < axes) fail("{}: the shape {} has no {}", op, x.shape(), axes == 1 ? "cells" : "rows and columns");
  const Dims factors = for_each_axis(op, "factor", axes, factor);
  VarList size;
  for (int i = 0; i < axes; ++i) size.push_back(extent(x, i - axes) * factors[i]);
  return resized(op, x, integers_from(size), {.interpolation = options.interpolation});
}

}  // namespace
}  // namespace detail

Masked resize(const Masked& x, const Integers& size, ResizeOptions options) {
  return detail::resized("resize", x, size, options);
}

Var resize(const Var& x, const Integers& size, ResizeOptions options) {
  return detail::raw_values(resize(Masked(x), size, options));
}

Masked upsample2d(const Masked& x, const PerAxis& factor, UpsampleOptions options) {
  return detail::enlarged("upsample2d", 2, x, factor, options);
}

Var upsample2d(const Var& x, const PerAxis& factor, UpsampleOptions options) {
  return detail::raw_values(upsample2d(Masked(x), factor, options));
}

Masked upsample1d(const Masked& x, std::int64_t factor, UpsampleOptions options) {
  return detail::enlarged("upsample1d", 1, x, factor, options);
}

Var upsample1d(const Var& x, std::int64_t factor, UpsampleOptions options) {
  return detail::raw_values(upsample1d(Masked(x), factor, options));
}

}  // namespace lacuna
