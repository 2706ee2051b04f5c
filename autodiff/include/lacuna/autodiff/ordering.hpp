#pragma once

#include "lacuna/autodiff/reductions.hpp"

/// @file
/// Ordering along an axis. Equal entries keep their order, and NaN is larger than any number. In either direction,
/// hidden entries come last and stay hidden.
namespace lacuna {

/// Options for `sort` and `argsort`.
struct SortOptions {
  /// Put the largest first.
  bool descending = false;
};

/// Options for `top_k`.
struct TopKOptions {
  /// Take the smallest entries, smallest first.
  bool smallest = false;
};

/// Entries, and their i64 positions along the axis that they came from. `T` is Var or Masked.
template <class T> struct TopK {
  /// The shape of the input, with k entries along the axis.
  T values;
  /// i64, in the shape of `values`.
  T indices;
};

/// x in order along an axis.
Var sort(const Var& x, int axis = -1, SortOptions options = {});
Masked sort(const Masked& x, int axis = -1, SortOptions options = {});

/// The i64 positions from which `take_along_axis` gives x in order.
Var argsort(const Var& x, int axis = -1, SortOptions options = {});
Masked argsort(const Masked& x, int axis = -1, SortOptions options = {});

/// The k largest entries along an axis, largest first. It is an error if the axis has fewer, hidden ones included.
TopK<Var> top_k(const Var& x, const Integers& k, int axis = -1, TopKOptions options = {});
TopK<Masked> top_k(const Masked& x, const Integers& k, int axis = -1, TopKOptions options = {});

/// The value below which a share q of the floating-point terms lie, by NumPy's linear rule. It is a reduction: hidden
/// terms are left out, and a NaN wins. With no terms it is NaN, or hidden for a Masked.
Var quantile(const Var& x, double q, const Axes& axes = all_axes, ReduceOptions options = {});
Masked quantile(const Masked& x, double q, const Axes& axes = all_axes, ReduceOptions options = {});

/// The quantile at one half.
template <Value X> Result<X> median(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return quantile(x, 0.5, axes, options);
}

}  // namespace lacuna
