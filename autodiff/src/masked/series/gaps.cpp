// Filling gaps from their neighbours, and making gaps on purpose.
#include "autodiff/src/masked/series/along.hpp"
#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/series.hpp"

namespace lacuna {
namespace detail {
namespace {

enum class Side : std::uint8_t { before, after };

// `part`, which ends at `axis`, with axes of extent 1 up to the rank of x.
template <class X> X lined_up_with(const X& part, const Masked& x, int axis) {
  Dims added = axis_range(axis + 1 - part.rank());
  for (int later = axis + 1; later < x.rank(); ++later) added.push_back(later);
  return unsqueeze(part, added);
}

Var step_numbers(const Masked& x, int axis) { return lined_up_with(arange(extent(x, axis)), x, axis); }

// The position of the nearest valid entry on one side, or the entry's own if there is none.
Var nearest_valid(const Masked& x, int axis, Side side) {
  return running_argmax(mask_or_true_along(x, axis), axis, side == Side::after);
}

// They broadcast to x, and are whole along the axis. Integers widen, so that a difference neither wraps nor rounds.
Masked times_of(const std::optional<MaybeMasked>& given, const Masked& x, int axis) {
  if (!given) return Masked(step_numbers(x, axis));
  const Masked& times = given->masked();
  const bool is_whole = times.rank() == x.rank();
  if (times.dtype() == DType::boolean || (!is_whole && times.rank() != 1 && times.rank() != axis + 1) ||
      !extents_agree(times.shape().dims()[is_whole ? axis : times.rank() - 1], x.shape().dims()[axis])) {
    fail("the times {} are not a number for each step along axis {} of {}", describe(raw_values(times)), axis,
         x.shape());
  }
  const Masked lined_up = is_whole ? times : lined_up_with(times, x, axis);
  const Var values = fitted_to(lined_up.zero_filled(), raw_values(x));
  return MaskedAccess::make(is_floating(values.dtype()) ? values : cast(values, DType::i64), small_mask(lined_up));
}

Masked where_timed(const Masked& x, const Masked& times) { return has_mask(times) ? mask(x, small_mask(times)) : x; }

// From one time to another where that is `wanted`, and 0 elsewhere.
Var elapsed(const Var& from, const Var& to, const Var& wanted, DType dtype) {
  const Var span = where(wanted, to - from, 0);
  return cast(checked(span, Requirement::times_in_order, span >= 0, from, to), dtype);
}

// A cast would wrap a long time, or cut its fraction, in silence.
void require_room_for_times(DType result, DType times) {
  if (is_floating(result)) return;
  if (is_floating(times) || size_of(result) < std::max(size_of(times), size_of(DType::i32)))
    fail("the result would be {}, which cannot hold these times; cast x", result);
}

Masked fill_from(Side side, const Masked& x, const Axes& given_axis, FillOptions options) {
  const int axis = one_fixed_axis(given_axis, x);
  if (options.limit.value_or(0) < 0) fail("the limit must not be negative, and is {}", *options.limit);
  const Var sources = nearest_valid(x, axis, side);
  const Masked filled = take_along_axis(x, sources, axis);
  return options.limit ? mask(filled, abs(sources - step_numbers(x, axis)) <= *options.limit) : filled;
}

Masked straight_lines(const Masked& given, const Axes& given_axis, const InterpolateOptions& options) {
  require_floating(given.dtype());
  const int axis = one_fixed_axis(given_axis, given);
  const Masked times = times_of(options.times, given, axis);
  const Masked x = where_timed(given, times);
  const Var before = nearest_valid(x, axis, Side::before);
  const Var after = nearest_valid(x, axis, Side::after);
  const Masked left = where_timed(take_along_axis(x, before, axis), times);
  const Masked right = where_timed(take_along_axis(x, after, axis), times);

  const Var& now = raw_values(times);
  const Var is_between = mask_or_true(left) && mask_or_true(right);
  const Var is_gap = is_between && before != after;
  const Var passed = elapsed(take_along_axis(now, before, axis), now, is_gap, x.dtype());
  const Var length = passed + elapsed(now, take_along_axis(now, after, axis), is_gap, x.dtype());
  const Var share = where(length > 0, passed / where(length > 0, length, 1), 0.5);
  const Masked lines = given.fill(Masked(part_way(left.zero_filled(), right.zero_filled(), share), is_between));
  return options.extend ? lines.fill(left).fill(right) : lines;
}

Masked differences(const Masked& x, const Axes& axis) {
  std::vector<Index> later(one_fixed_axis(axis, x), Slice{});
  std::vector<Index> earlier = later;
  later.emplace_back(Slice{.start = 1});
  earlier.emplace_back(Slice{.stop = -1});
  return x.slice(later) - x.slice(earlier);
}

// Each series is cut into runs from an offset of its own, and a run shares one draw.
Var in_runs(Rng& rng, const Var& draws, const Masked& x, const HoldOutOptions& options) {
  const int axis = one_fixed_axis(options.axis, x);
  const Var offsets = random_integers(rng, sizes_of(count(draws, axis, {.keep_dims = true})), 0, options.span);
  return take_along_axis(draws, floor_div(step_numbers(x, axis) + offsets, options.span), axis);
}

}  // namespace
}  // namespace detail

using detail::composite;
using detail::Side;

Masked fill_forward(const Masked& x, const Axes& axis, FillOptions options) {
  return composite("fill_forward", x, [&] { return fill_from(Side::before, x, axis, options); });
}

Masked fill_backward(const Masked& x, const Axes& axis, FillOptions options) {
  return composite("fill_backward", x, [&] { return fill_from(Side::after, x, axis, options); });
}

Masked interpolate(const Masked& x, const Axes& axis, const InterpolateOptions& options) {
  return composite("interpolate", x, [&] { return detail::straight_lines(x, axis, options); });
}

Masked time_since_valid(const Masked& x, const Axes& axis, const TimeSinceOptions& options) {
  return composite("time_since_valid", x, [&] {
    using namespace detail;
    require_room_for_times(x.dtype(), options.times ? options.times->masked().dtype() : DType::i32);
    const int along = one_fixed_axis(axis, x);
    const Masked times = times_of(options.times, x, along);
    const Masked readings = where_timed(x, times);
    const Var sources = nearest_valid(readings, along, Side::before);
    const Var is_known = both(take_along_axis(mask_or_true_along(readings, along), sources, along), small_mask(times));
    const Var& now = raw_values(times);
    const Var ages = elapsed(take_along_axis(now, sources, along), now, is_known, x.dtype());
    return MaskedAccess::make(broadcast_to(ages, sizes_of(raw_values(x))), is_known, MaskedAccess::names(x));
  });
}

Masked diff(const Masked& x, const Axes& axis) {
  return composite("diff", x, [&] { return detail::differences(x, axis); });
}

Var diff(const Var& x, const Axes& axis) { return diff(Masked(x), axis).zero_filled(); }

Var with_indicator(const Masked& x) {
  return composite("with_indicator", x, [&] { return concat({x.zero_filled(), cast(x.valid(), x.dtype())}, -1); });
}

HeldOut hold_out(Rng& rng, const Masked& x, double share, const HoldOutOptions& options) {
  return detail::with_context("hold_out", [&]() -> HeldOut {
    if (!(share >= 0 && share <= 1)) detail::fail("the share must be from 0 to 1, not {}", share);
    if (options.span < 1) detail::fail("the span must be at least 1, not {}", options.span);
    const Var draws = bernoulli(rng, detail::sizes_of(detail::raw_values(x)), share);
    const Var is_held = options.span > 1 ? detail::in_runs(rng, draws, x, options) : draws;
    return {mask(x, !is_held), mask(x, is_held)};
  });
}

}  // namespace lacuna
