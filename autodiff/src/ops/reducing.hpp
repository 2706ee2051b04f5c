#pragma once

#include "autodiff/src/engine/rule.hpp"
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

// The ops that can close a fused stage.
extern const Op sum_op;
extern const Op mean_op;
extern const Op sum_to_op;

void require_numbers(DType dtype);

/// The one entry of `axis`, which is `any_size` if a Graph finds it at run time.
std::int64_t given_axis(const Integers& axis);
/// The same as an axis of x, from 0.
int only_axis(const Integers& axis, const TensorView& x);

/// Applies an op whose attributes are its axes and a flag.
template <class Struct = Reduction> Var over_axes(const Op& op, const Var& x, const Axes& axes, bool flag) {
  return apply(op, {x}, Struct{with_context(op.name, [&] { return IntegersAccess::resolve(axes, x.rank()); }), flag});
}

/// The i64 number of true entries along `axes` when `mask` is broadcast to `shape`, in the reduced shape. It reads
/// the mask at its own size. A mask with no value is true everywhere.
Var count_valid(const Var& mask, const Integers& shape, const Integers& axes, bool keep_dims);

/// `max` or `min` of x, whose gradient goes to no entry outside `valid`, even one that ties.
Var max_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims);
Var min_among(const Var& x, const Var& valid, const Integers& axes, bool keep_dims);

}  // namespace lacuna::detail
