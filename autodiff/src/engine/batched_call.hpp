#pragma once

#include "autodiff/src/engine/apply.hpp"

namespace lacuna::detail {

/// One for each of some values.
using Flags = SmallVector<bool, 8>;

/// A call that was recorded for one row, to be made for all rows at once. An input that *varies* has them along a new
/// first axis, and so must every result. A result may have spare axes of extent 1 after that.
struct BatchedCall {
  /// Of the input as it was recorded.
  int rank(int input) const { return inputs[input].rank() - (varies[input] ? 1 : 0); }
  /// The input with an axis of rows, of extent 1 if it does not vary, and then at least `rank` axes.
  Var lined_up(int input, int rank) const;
  /// The same, with every row.
  Var for_each_row(int input, int rank = 0) const;
  /// The op on `inputs` as they now are, of which it may overwrite the first.
  VarList apply_with(const Attributes& changed);

  const Op& op;
  const Attributes& attributes;
  VarList inputs;
  Flags varies;
  /// How many rows there are, as an i64 scalar.
  Var rows;
};

/// x once for each of the rows, without a copy.
Var repeated(const Var& x, const Var& rows);

/// Zeros in the dtype and shape of one row of x, which take no memory.
Var like_a_row(const Var& x);

/// `first`, an i64 scalar, and then the others.
Integers led_by(const Var& first, const Integers& others);

/// The numbers that axes have behind a new first one.
Integers behind_rows(const Integers& axes);
inline std::int64_t behind_rows(std::int64_t axis) { return axis < 0 ? axis : axis + 1; }

}  // namespace lacuna::detail
