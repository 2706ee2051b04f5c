#include "autodiff/src/ops/resampling/filters.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/spatial/windows.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {
namespace {

Var rounded(const Var& positions, Rounding rounding) {
  if (rounding == Rounding::half_to_even) return round(positions);
  if (rounding == Rounding::up) return ceil(positions);
  Var below = floor(positions);
  if (rounding == Rounding::down) return below;
  // Adding a half first would itself round.
  const Var rest = positions - below;
  return where(rounding == Rounding::half_up ? less(rest, 0.5) : less_equal(rest, 0.5), below, below + 1);
}

Var weight_at(const Var& distance, const Filter& filter) {
  if (filter.interpolation == Interpolation::linear) return where(greater(distance, 1), 0, 1 - distance);
  // Keys's kernel, in factors, which are exactly 0 at the other cells' centres.
  const double a = filter.cubic_slope;
  const Var inner = (distance - 1) * (((a + 2) * distance - 1) * distance - 1);
  const Var outer = a * (distance - 1) * square(distance - 2);
  return where(greater(distance, 2), 0, where(greater(distance, 1), outer, inner));
}

Var resample_axis(const Var& x, const AxisSamples& samples, const Filter& filter) {
  const int axis = resolve_axis(samples.axis, x.rank());
  const Taps taps = taps_at(samples.positions, filter, samples.stretch);
  const Var last = cast(extent(x, axis) - 1, taps.cells.dtype());
  const Var cells = clip(taps.cells, 0, last);
  if (!taps.weights.has_value()) return take(x, cast(cells(0), DType::i64), axis);

  require_floating(x.dtype());
  Var weights = filter.stops_at_edges ? where(equal(cells, taps.cells), taps.weights, 0) : taps.weights;
  if (filter.stops_at_edges || samples.stretch.has_value()) weights = weights / sum(weights, 0);
  weights = unsqueeze(cast(weights, x.dtype()), last_axes(x.rank() - 1 - axis));
  // `chain`, so that an infinity does not reach the outputs that give it no weight.
  return sum(chain(weights, take(x, cast(cells, DType::i64), axis)), axis);
}

}  // namespace

Taps taps_at(const Var& positions, const Filter& filter, const Var& stretch) {
  if (filter.interpolation == Interpolation::nearest)
    return {unsqueeze(rounded(detach(positions), filter.rounding), 0)};
  const int radius = filter.interpolation == Interpolation::linear ? 1 : 2;
  const Var reach = stretch.has_value() ? cast(ceil(stretch * radius), DType::i64) : Operand(radius).as(DType::i64);
  const Var steps = unsqueeze(cast(arange(1 - reach, reach + 1), positions.dtype()), last_axes(positions.rank()));
  const Var below = floor(detach(positions));
  // Not `abs`, which would have no slope at a position that is exactly a cell's.
  const Var distance = (steps - (positions - below)) * sign(steps - 0.5);
  return {below + steps, weight_at(stretch.has_value() ? distance / stretch : distance, filter)};
}

Var resample(Var x, std::span<const AxisSamples> axes, const Filter& filter) {
  for (const AxisSamples& samples : axes) x = resample_axis(x, samples, filter);
  return x;
}

Masked sample_valid(const Masked& x, int axes, Interpolation interpolation, const Sampler& sample) {
  if (!has_mask(x)) return with_values(x, sample(raw_values(x), interpolation));
  const Var mask = mask_along(x, last_axes(axes));
  const Var valid = sample(mask, Interpolation::nearest);
  const auto result = [&](const Var& values) { return MaskedAccess::make(values, valid, MaskedAccess::names(x)); };
  if (interpolation == Interpolation::nearest) return result(sample(raw_values(x), interpolation));

  const Var filled = x.zero_filled();
  const Var sums = sample(filled, Interpolation::linear);
  // The nearest cell has some weight, so the divisor is positive.
  const Var means = sums / where(valid, sample(cast(mask, x.dtype()), Interpolation::linear), 1);
  if (interpolation == Interpolation::linear) return result(means);
  // Cubic weights have both signs, so those of the valid cells could add up to nothing.
  return result(sample(filled, interpolation) +
                chain(sample(cast(logical_not(mask), x.dtype()), interpolation), means));
}

}  // namespace lacuna::detail
