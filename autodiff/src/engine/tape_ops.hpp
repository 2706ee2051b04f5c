#pragma once

#include "autodiff/src/ir/op.hpp"

// The ops that the engine itself applies.
namespace lacuna::detail {

// These change no value, and only steer gradients.
extern const Op identity_op;
extern const Op detach_op;
extern const Op read_as_op;

/// `value`, whose gradient goes to `anchor`, as that of every read of a parameter goes to the parameter. The anchor may
/// have no value.
Var read_as(const Var& value, const Var& anchor);

// The rest are defined with their families.
extern const Op shape_of_op;

/// The sum of x over the axes along which `shape` was broadcast to it.
Var sum_to(const Var& x, const Integers& shape);

}  // namespace lacuna::detail
