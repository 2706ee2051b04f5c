#pragma once

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// Reductions of groups of rows: x [rows, ...] and integer ids [rows] give [count, ...]. The ids need no order, and one
/// outside [0, count) is an error. A row whose id is hidden is in no group. A group with no terms gives what the
/// reduction does for none, or is hidden in a Masked.
namespace lacuna {
namespace detail {

enum class SegmentFold : std::uint8_t { sum, mean, max };

Var fold_segments(SegmentFold fold, const Var& x, const Var& ids, const Integers& count);
Masked fold_segments(SegmentFold fold, const Masked& x, const Masked& ids, const Integers& count);

}  // namespace detail

/// Each group's sum.
template <Value X, Value I, class R = Result<X, I>> R segment_sum(const X& x, const I& ids, const Integers& count) {
  return detail::fold_segments(detail::SegmentFold::sum, detail::as<R>(x), detail::as<R>(ids), count);
}

/// Each group's mean, of floating-point values.
template <Value X, Value I, class R = Result<X, I>> R segment_mean(const X& x, const I& ids, const Integers& count) {
  return detail::fold_segments(detail::SegmentFold::mean, detail::as<R>(x), detail::as<R>(ids), count);
}

/// Each group's largest entry.
template <Value X, Value I, class R = Result<X, I>> R segment_max(const X& x, const I& ids, const Integers& count) {
  return detail::fold_segments(detail::SegmentFold::max, detail::as<R>(x), detail::as<R>(ids), count);
}

}  // namespace lacuna
