#pragma once

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

// Ordering along an axis. Equal entries keep their order, and NaN is larger than any number. In either direction,
// hidden entries come last and stay hidden.
namespace lacuna {

struct SortOptions {
  bool descending = false;
};

struct TopKOptions {
  /// Take the smallest entries, smallest first.
  bool smallest = false;
};

/// Entries, and their i64 positions along the axis that they came from. `T` is Var or Masked.
template <class T> struct TopK {
  T values;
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

}  // namespace lacuna
