#pragma once

#include <vector>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// Ops that move elements. A mask moves with its values. Axes may be negative.
namespace lacuna {

/// The extents as an i64 list, which a Graph finds again on each run.
Var shape_of(const Var& x);
Var shape_of(const Masked& x);

/// One extent as an i64 scalar, which a Graph finds again on each run.
Var extent(const Var& x, int axis);
Var extent(const Masked& x, int axis);

/// The same elements in another shape, where one extent may be -1.
Var reshape(const Var& x, const Integers& shape);
Masked reshape(const Masked& x, const Integers& shape);

/// Merges the axes from `first` to `last`, both included, into one.
Var flatten(const Var& x, int first = 0, int last = -1);
Masked flatten(const Masked& x, int first = 0, int last = -1);

/// Repeats x to `shape` by NumPy's rule, without copying.
Var broadcast_to(const Var& x, const Integers& shape);
Masked broadcast_to(const Masked& x, const Integers& shape);

/// Axis i of the result is axis `axes[i]` of x.
Var permute(const Var& x, const Integers& axes);
Masked permute(const Masked& x, const Integers& axes);

/// Swaps two axes, by default the last two.
Var transpose(const Var& x, int first = -2, int second = -1);
Masked transpose(const Masked& x, int first = -2, int second = -1);

/// Drops `axes`, each of which has extent 1. With `all_axes` it drops every axis of extent 1.
Var squeeze(const Var& x, const Axes& axes = all_axes);
Masked squeeze(const Masked& x, const Axes& axes = all_axes);

/// Inserts axes of extent 1, numbered as in the result.
Var unsqueeze(const Var& x, const Integers& axes);
Masked unsqueeze(const Masked& x, const Integers& axes);

/// Reverses the order along `axes`.
Var flip(const Var& x, const Axes& axes);
Masked flip(const Masked& x, const Axes& axes);

/// Repeats x whole along each axis. As in NumPy, the shorter of the shape and `repeats` gets leading ones.
Var tile(const Var& x, const Integers& repeats);
Masked tile(const Masked& x, const Integers& repeats);

/// Joins parts along an axis that they have.
Var concat(const std::vector<Var>& parts, int axis = 0);
Masked concat(const std::vector<Masked>& parts, int axis = 0);
Var concat(std::initializer_list<Var> parts, int axis = 0);
/// For a list with some Masked. It is a template so that a list of plain values prefers the form above.
template <class = void> Masked concat(std::initializer_list<MaybeMasked> parts, int axis = 0) {
  return concat(detail::as_masked(parts), axis);
}

/// Joins parts of one shape along a new axis.
Var stack(const std::vector<Var>& parts, int axis = 0);
Masked stack(const std::vector<Masked>& parts, int axis = 0);
Var stack(std::initializer_list<Var> parts, int axis = 0);
template <class = void> Masked stack(std::initializer_list<MaybeMasked> parts, int axis = 0) {
  return stack(detail::as_masked(parts), axis);
}

/// Cuts an axis into `count` equal parts, which are views.
template <Value X, Integer Count> std::vector<Result<X>> split(const X& x, Count count, int axis = 0);

/// Cuts an axis into views of the given sizes, which add up to its extent.
std::vector<Var> split(const Var& x, const Integers& sizes, int axis = 0);
std::vector<Masked> split(const Masked& x, const Integers& sizes, int axis = 0);

namespace detail {
/// `count` sizes that share out `total`, an i64 scalar.
Integers equal_parts(const Var& total, std::int64_t count);
}  // namespace detail

template <Value X, Integer Count> std::vector<Result<X>> split(const X& x, Count count, int axis) {
  return split(x, detail::equal_parts(extent(x, axis), static_cast<std::int64_t>(count)), axis);
}

}  // namespace lacuna
