#pragma once

#include "autodiff/src/ir/op.hpp"
#include "lacuna/autodiff/transforms.hpp"

namespace lacuna::detail {

/// From (x, captures) to x, which is a root of the body and gets the derivatives of one. x is [..., n], and the leading
/// axes are independent systems of n equations.
struct Root {
  Body body = {};

  Fields fields() { return {{"body", &body}}; }
};

extern const Op root_op;

/// Applies that op. `equations` touches no cell.
Var as_root(const Var& x, const VarFunction& equations);

/// The equations at x [..., n], and each system's Jacobian [..., n, n].
Differentiated<Var> linearised(const VarFunction& equations, const Var& x);

}  // namespace lacuna::detail
