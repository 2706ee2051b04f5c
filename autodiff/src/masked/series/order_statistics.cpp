// Quantiles and running extremes. Both find positions and then gather, which gives them their gradients.
#include <limits>
#include "autodiff/src/masked/series/along.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace detail {
namespace {

// x with `axes` merged into a last one.
Masked terms_last(const Masked& x, const Dims& axes) {
  const AxisSet reduced = resolve_axes(axes, x.rank());
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!has_axis(reduced, axis)) order.push_back(axis);
  }
  const int kept = order.size();
  order.append(axes);
  return flatten(unsqueeze(permute(x, order), -1), kept);
}

Var quantile_of_rows(const Masked& rows, double q) {
  // The padding gives a row with no terms something to read.
  const Var sorted = pad(sort(rows).zero_filled(), {{0, 1}});
  const auto term = [&](const Var& place) { return take_along_axis(sorted, cast(place, DType::i64), -1); };
  const Var last = cast(maximum(count(rows, -1, {.keep_dims = true}) - 1, 0), DType::f64);
  const Var place = last * q;
  const Var value = part_way(term(floor(place)), term(ceil(place)), cast(place - floor(place), rows.dtype()));
  const Var largest = term(last);
  return squeeze(where(is_nan(largest), largest, value), -1);
}

using RunningPosition = Var (*)(const Var&, int, bool);

Masked running_extreme(std::string_view name, RunningPosition find, Scalar (*never_wins)(DType), const Masked& given,
                       const Axes& axis, CumsumOptions options) {
  return composite(name, given, [&] {
    const Masked x = terms_of(given, options.dtype);
    const int along = one_fixed_axis(axis, x);
    // A valid entry that equals the filler is later than any hidden one that it ties with.
    const Var terms = x.fill(never_wins(x.dtype()));
    return with_values(x, take_along_axis(terms, find(terms, along, options.reverse), along));
  });
}

}  // namespace
}  // namespace detail

Masked quantile(const Masked& x, double q, const Axes& axes, ReduceOptions options) {
  return detail::reduce_over_valid("quantile", x, axes, options, [&](const Integers& over) {
    if (!(q >= 0 && q <= 1)) detail::fail("q must be from 0 to 1, not {}", q);
    const Masked terms = detail::terms_of(x, options.dtype);
    detail::require_floating(terms.dtype());
    const Dims reduced = detail::fixed_axes(over, x);
    const Var values = detail::quantile_of_rows(detail::terms_last(terms, reduced), q);
    return options.keep_dims ? unsqueeze(values, reduced) : values;
  });
}

Var quantile(const Var& x, double q, const Axes& axes, ReduceOptions options) {
  return quantile(Masked(x), q, axes, options).fill(std::numeric_limits<double>::quiet_NaN());
}

Masked cummax(const Masked& x, const Axes& axis, CumsumOptions options) {
  return detail::running_extreme("cummax", detail::running_argmax, detail::lowest_of, x, axis, options);
}
Masked cummin(const Masked& x, const Axes& axis, CumsumOptions options) {
  return detail::running_extreme("cummin", detail::running_argmin, detail::highest_of, x, axis, options);
}
Var cummax(const Var& x, const Axes& axis, CumsumOptions options) {
  return cummax(Masked(x), axis, options).zero_filled();
}
Var cummin(const Var& x, const Axes& axis, CumsumOptions options) {
  return cummin(Masked(x), axis, options).zero_filled();
}

}  // namespace lacuna
