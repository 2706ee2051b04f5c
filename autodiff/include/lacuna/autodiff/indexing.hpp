#pragma once

#include <vector>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// Reading and writing at computed positions. Indices have an integer dtype; a negative one counts from the end, and
/// one that is out of range is an error. Any operand may be a Masked: masks move with their values, and a hidden index,
/// which is not checked, reads a hidden value and writes nothing.
namespace lacuna {

/// Options for `take`, `gather_nd` and `scatter_add`.
struct GatherOptions {
  /// The number of leading axes that x and the indices share. Each item of that batch has its own indices.
  int batch_dims = 0;
};

/// How an update meets the value that it lands on. Updates land in row-major order, so the last `replace` wins. The
/// others are reductions: they leave hidden terms out, and a result is valid if any of its terms is.
enum class Combine : std::uint8_t { replace, add, mul, min, max };

/// Options for `scatter_nd`.
struct ScatterOptions {
  /// How an update meets the value that it lands on.
  Combine combine = Combine::replace;
  /// As for a gather.
  int batch_dims = 0;
};

namespace detail {

/// What the indices of a gather or a scatter name: whole slices of an axis, single elements along an axis, or points
/// of several axes.
enum class IndexForm : std::uint8_t { slices, elements, points };

struct Addressing {
  IndexForm form;
  int axis = 0;
  int batch_dims = 0;
};

Var gather_at(const Var& x, const Var& indices, Addressing addressing);
Masked gather_at(const Masked& x, const Masked& indices, Addressing addressing);
Var scatter_at(const Var& x, const Var& indices, const Var& updates, Addressing addressing, Combine combine);
Masked scatter_at(const Masked& x, const Masked& indices, const Masked& updates, Addressing addressing,
                  Combine combine);

template <class R> R gather_as(const auto& x, const auto& indices, Addressing addressing) {
  return gather_at(as<R>(x), as<R>(indices), addressing);
}
template <class R>
R scatter_as(const auto& x, const auto& indices, const auto& updates, Addressing addressing, Combine combine) {
  return scatter_at(as<R>(x), as<R>(indices), as<R>(updates), addressing, combine);
}

}  // namespace detail

/// Slices of x along an axis. In the result that axis gives way to those of `indices`, less any batch axes:
/// x [a, n, b] and indices [i, j] on axis 1 give [a, i, j, b].
template <Value X, Value I> Result<X, I> take(const X& x, const I& indices, int axis = 0, GatherOptions options = {}) {
  return detail::gather_as<Result<X, I>>(x, indices, {detail::IndexForm::slices, axis, options.batch_dims});
}

/// Elements of x along an axis: on axis 1, `result[a, i, b] = x[a, indices[a, i, b], b]`. The two have one rank, and
/// their other axes broadcast.
template <Value X, Value I> Result<X, I> take_along_axis(const X& x, const I& indices, int axis) {
  return detail::gather_as<Result<X, I>>(x, indices, {detail::IndexForm::elements, axis});
}

/// The parts of x at coordinates, which lie along the last axis of `indices`: x [m, n, b] and indices [i, j, 2] give
/// [i, j, b]. Coordinates start after any batch axes.
template <Value X, Value I> Result<X, I> gather_nd(const X& x, const I& indices, GatherOptions options = {}) {
  return detail::gather_as<Result<X, I>>(x, indices, {detail::IndexForm::points, 0, options.batch_dims});
}

/// x with `updates` added where `take` would read. They broadcast to the shape that it would give.
template <Value X, Value I, Value U>
Result<X, I, U> scatter_add(const X& x, const I& indices, const U& updates, int axis = 0, GatherOptions options = {}) {
  return detail::scatter_as<Result<X, I, U>>(x, indices, updates, {detail::IndexForm::slices, axis, options.batch_dims},
                                             Combine::add);
}

/// x with `updates` put where `take_along_axis` would read. They broadcast to the shape that it would give.
template <Value X, Value I, Value U>
Result<X, I, U> scatter(const X& x, const I& indices, const U& updates, int axis, Combine combine = Combine::replace) {
  return detail::scatter_as<Result<X, I, U>>(x, indices, updates, {detail::IndexForm::elements, axis}, combine);
}

/// x with `updates` put where `gather_nd` would read. They broadcast to the shape that it would give.
template <Value X, Value I, Value U>
Result<X, I, U> scatter_nd(const X& x, const I& indices, const U& updates, ScatterOptions options = {}) {
  return detail::scatter_as<Result<X, I, U>>(x, indices, updates, {detail::IndexForm::points, 0, options.batch_dims},
                                             options.combine);
}

/// The i64 coordinates [count, rank] of the valid entries that are not zero, in row-major order. The count depends on
/// the data, so `compile` refuses it.
Var nonzero(const Var& x);
Var nonzero(const Masked& x);

/// As a list, the entries of x where the boolean `condition`, which broadcasts to x, is true. `compile` refuses it.
Var masked_select(const Var& x, const Var& condition);
Masked masked_select(const Masked& x, const Var& condition);

/// x with `value` where the boolean `condition` is true. Both broadcast to x. The filled entries are valid.
Var masked_fill(const Var& x, const Var& condition, const Operand& value);
Masked masked_fill(const Masked& x, const Var& condition, const Operand& value);

/// For indices [...], rows [..., classes] that are 1 at the index and 0 elsewhere.
Var one_hot(const Var& indices, const Integers& classes, DType dtype = DType::f32);
Masked one_hot(const Masked& indices, const Integers& classes, DType dtype = DType::f32);

/// For integer lengths [...], booleans [..., steps] that are true at the first `length` steps.
Var sequence_mask(const Var& lengths, const Integers& steps);
Masked sequence_mask(const Masked& lengths, const Integers& steps);

/// x [..., rows, columns] with valid zeros above a diagonal. The main one is 0, and positive ones lie above it.
Var tril(const Var& x, const Integers& diagonal = 0);
Masked tril(const Masked& x, const Integers& diagonal = 0);

/// As `tril`, with the zeros below the diagonal.
Var triu(const Var& x, const Integers& diagonal = 0);
Masked triu(const Masked& x, const Integers& diagonal = 0);

/// How many entries to add at each end of an axis. A negative number removes that many.
struct PadWidth {
  /// At the start of the axis.
  Integers before;
  /// At its end.
  Integers after;
};

/// How padding continues `a b c` to the right.
enum class PadMode : std::uint8_t {
  edge,       ///< `c c c`
  reflect,    ///< `b a b`
  symmetric,  ///< `c b a`
  wrap,       ///< `a b c`
};

/// x inside a valid border of one value, as in `pad(x, {{1, 0}, {2, 2}})`. The widths are those of the last axes.
Var pad(const Var& x, const std::vector<PadWidth>& widths, const Operand& value = 0);
Masked pad(const Masked& x, const std::vector<PadWidth>& widths, const Operand& value = 0);

/// x inside a border of its own entries.
Var pad(const Var& x, const std::vector<PadWidth>& widths, PadMode mode);
Masked pad(const Masked& x, const std::vector<PadWidth>& widths, PadMode mode);

/// x inside a border of hidden entries.
Masked pad_hidden(const Masked& x, const std::vector<PadWidth>& widths);

}  // namespace lacuna
