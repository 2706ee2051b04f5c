#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/var.hpp"

namespace lacuna::detail {

/// The attributes of cumsum, cumprod and the running extremes.
struct Cumulation {
  Integers axis;
  bool reverse = false;
  Fields fields() { return {{"axis", &axis}, {"reverse", &reverse}}; }
};

/// Those of recurrence.
struct LinearRecurrence {
  Integers axis;
  bool reverse = false;
  bool start = false;  // Whether y[0] is 1, and not 0.
  Fields fields() { return {{"axis", &axis}, {"reverse", &reverse}, {"start", &start}}; }
};

/// y[0] = start and y[t + 1] = chain(a[t], y[t]) + b[t], where `start` is 0 or 1.
Var recurrence(const Var& a, const Var& b, const Integers& axis, bool reverse, int start);

/// For each entry, the i64 position of the largest or smallest up to it. A NaN wins, and of ties the latest.
Var running_argmax(const Var& x, int axis, bool reverse);
Var running_argmin(const Var& x, int axis, bool reverse);

}  // namespace lacuna::detail
