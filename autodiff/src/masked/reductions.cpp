// Reductions of a Masked, in which a hidden term becomes the one that changes nothing.
#include "lacuna/autodiff/reductions.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {
namespace detail {
namespace {

enum class End : std::uint8_t { largest, smallest };

Var extreme_of(End end, const Masked& x, const Integers& axes, bool keep_dims) {
  const bool largest = end == End::largest;
  if (!has_mask(x)) return largest ? max(raw_values(x), axes, {keep_dims}) : min(raw_values(x), axes, {keep_dims});
  const Scalar never_wins = largest ? lowest_of(x.dtype()) : highest_of(x.dtype());
  return (largest ? max_among : min_among)(x.fill(never_wins), small_mask(x), axes, keep_dims);
}

Var position_of(End end, const Masked& x, const Integers& axis, ArgOptions options) {
  const Var& values = raw_values(x);
  if (!has_mask(x)) return end == End::largest ? argmax(values, axis, options) : argmin(values, axis, options);
  // A valid entry may equal what fills the hidden ones, so the position is sought among the valid.
  const NoGrad constant;
  const Var wins = logical_or(equal(values, extreme_of(end, x, axis, true)), is_nan(values));
  return argmax(logical_and(wins, small_mask(x)), axis, options);
}

}  // namespace

Masked terms_of(const Masked& x, std::optional<DType> dtype) { return dtype ? cast(x, *dtype) : x; }

}  // namespace detail

using detail::End;

Masked sum(const Masked& x, const Axes& axes, ReduceOptions options) {
  return detail::reduce_over_valid("sum", x, axes, options,
                                   [&](const Integers& over) { return sum(x.zero_filled(), over, options); });
}

Masked mean(const Masked& x, const Axes& axes, ReduceOptions options) {
  const DType dtype = options.dtype.value_or(x.dtype());
  if (!is_floating(dtype)) detail::fail("mean: needs f32 or f64, not {}; use cast", dtype);
  return detail::reduce_over_valid("mean", x, axes, options, [&](const Integers& over) {
    const Var total = sum(x.zero_filled(), over, options);
    return total / cast(maximum(detail::valid_terms(x, over, options.keep_dims), 1), dtype);
  });
}

Masked prod(const Masked& x, const Axes& axes, ReduceOptions options) {
  return detail::reduce_over_valid("prod", x, axes, options,
                                   [&](const Integers& over) { return prod(x.fill(1), over, options); });
}

Masked max(const Masked& x, const Axes& axes, ReduceOptions options) {
  return detail::reduce_over_valid("max", x, axes, options, [&](const Integers& over) {
    return extreme_of(End::largest, detail::terms_of(x, options.dtype), over, options.keep_dims);
  });
}

Masked min(const Masked& x, const Axes& axes, ReduceOptions options) {
  return detail::reduce_over_valid("min", x, axes, options, [&](const Integers& over) {
    return extreme_of(End::smallest, detail::terms_of(x, options.dtype), over, options.keep_dims);
  });
}

Masked argmax(const Masked& x, const Axes& axis, ArgOptions options) {
  return detail::reduce_over_valid("argmax", x, axis, {options.keep_dims},
                                   [&](const Integers& over) { return position_of(End::largest, x, over, options); });
}

Masked argmin(const Masked& x, const Axes& axis, ArgOptions options) {
  return detail::reduce_over_valid("argmin", x, axis, {options.keep_dims},
                                   [&](const Integers& over) { return position_of(End::smallest, x, over, options); });
}

Var count(const Masked& x, const Axes& axes, ArgOptions options) {
  const Integers over = detail::numbered_axes("count", axes, x);
  return detail::with_axis_names(x, [&] { return detail::valid_terms(x, over, options.keep_dims); });
}

}  // namespace lacuna
