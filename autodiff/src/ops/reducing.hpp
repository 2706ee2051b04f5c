#pragma once

#include "autodiff/src/engine/tape_ops.hpp"
#include "autodiff/src/ops/shared_attributes.hpp"

namespace lacuna::detail {

/// The attributes of sum, mean, prod, max and min.
struct Reduction {
  Integers axes;
  bool keep_dims = false;
  Fields fields() { return {{"axes", &axes}, {"keep_dims", &keep_dims}}; }
};

/// Those of count_valid.
struct ValidCount : Reduction {
  Integers shape = {};
  Fields fields() { return followed_by(Reduction::fields(), {"shape", &shape}); }
};

/// Those of argmax and argmin.
struct ArgReduction {
  Integers axis;
  bool keep_dims = false;
  Fields fields() { return {{"axis", &axis}, {"keep_dims", &keep_dims}}; }
};

/// Those of cumsum.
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

// The ops that can close a fused stage.
extern const Op sum_op;
extern const Op mean_op;
extern const Op sum_to_op;

/// The i64 number of true entries along `axes` when `mask` is broadcast to `shape`, in the reduced shape. It reads
/// the mask at its own size. A mask with no value is true everywhere.
Var count_valid(const Var& mask, const Integers& shape, const Integers& axes, bool keep_dims);

/// For each entry, the i64 position of the largest or smallest up to it. A NaN wins, and of ties the latest.
Var running_argmax(const Var& x, int axis, bool reverse);
Var running_argmin(const Var& x, int axis, bool reverse);

/// `max` or `min` of x, whose gradient goes to no entry outside `valid`, even one that ties.
Var max_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims);
Var min_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims);

}  // namespace lacuna::detail
