#pragma once

#include <optional>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// Reductions over any axes. For a Masked, hidden terms are left out, and a result with no valid term is hidden.
namespace lacuna {

/// Options for `sum`, `mean` and most other reductions.
struct ReduceOptions {
  /// Leave the reduced axes in place, with extent 1.
  bool keep_dims = false;
  /// What becomes of the hidden terms of a Masked.
  Missing missing = Missing::skip;
  /// The operands are cast to this first. Without it they keep their own dtype, in which integers may wrap.
  std::optional<DType> dtype = std::nullopt;
};

/// Options for `count`, `argmax` and `argmin`.
struct ArgOptions {
  /// Leave the reduced axes in place, with extent 1.
  bool keep_dims = false;
};

/// Options for `cumsum`, `cumprod`, `cummax` and `cummin`.
struct CumsumOptions {
  /// Start from the end of the axis.
  bool reverse = false;
  /// As in `ReduceOptions`.
  std::optional<DType> dtype = std::nullopt;
};

namespace detail {

/// x in the dtype that a reduction's options ask for.
Var terms_of(const Var& x, std::optional<DType> dtype);
Masked terms_of(const Masked& x, std::optional<DType> dtype);

/// For the reduction of values that were made from the terms, and have a dtype of their own.
constexpr ReduceOptions without_dtype(ReduceOptions options) { return {options.keep_dims, options.missing}; }

}  // namespace detail

/// The sum, added pairwise; 0 for no terms.
Var sum(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked sum(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// The mean of floating-point values; NaN for no terms.
Var mean(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked mean(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// The product; 1 for no terms.
Var prod(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked prod(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// The largest; -inf for no terms. A NaN wins, and ties share the gradient equally.
Var max(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked max(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// The smallest; +inf for no terms. A NaN wins, and ties share the gradient equally.
Var min(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked min(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// The number of valid terms, as i64.
Var count(const Var& x, const Axes& axes = all_axes, ArgOptions options = {});
Var count(const Masked& x, const Axes& axes = all_axes, ArgOptions options = {});

/// The i64 position of the first NaN, or else of the first largest element. An empty axis is an error.
Var argmax(const Var& x, const Axes& axis, ArgOptions options = {});
Masked argmax(const Masked& x, const Axes& axis, ArgOptions options = {});

/// As `argmax`, for the smallest.
Var argmin(const Var& x, const Axes& axis, ArgOptions options = {});
Masked argmin(const Masked& x, const Axes& axis, ArgOptions options = {});

/// Running sums along an axis. Hidden entries add nothing and stay hidden.
Var cumsum(const Var& x, const Axes& axis, CumsumOptions options = {});
Masked cumsum(const Masked& x, const Axes& axis, CumsumOptions options = {});

/// Running products along an axis. Hidden entries count as 1 and stay hidden.
Var cumprod(const Var& x, const Axes& axis, CumsumOptions options = {});
Masked cumprod(const Masked& x, const Axes& axis, CumsumOptions options = {});

/// The largest so far along an axis. A NaN wins, and of ties the latest takes the gradient. Hidden entries are passed
/// over and stay hidden.
Var cummax(const Var& x, const Axes& axis, CumsumOptions options = {});
Masked cummax(const Masked& x, const Axes& axis, CumsumOptions options = {});

/// As `cummax`, for the smallest.
Var cummin(const Var& x, const Axes& axis, CumsumOptions options = {});
Masked cummin(const Masked& x, const Axes& axis, CumsumOptions options = {});

}  // namespace lacuna
