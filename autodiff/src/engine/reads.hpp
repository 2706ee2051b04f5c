#pragma once

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

/// The floating-point numbers that a stretch of code took out of Vars, where the tape cannot follow them. Booleans and
/// integers have no slope to lose.
struct Reads {
  void note(const Var& x) {
    if (!is_floating(x.dtype())) return;
    any = true;
    if (x.is_tracked()) tracked.push_back(x);
  }

  bool any = false;
  VarList tracked;
  /// Whether `detach` or `NoGrad` was used, after which the tape no longer shows what a number came from.
  bool cut_tape = false;
};

}  // namespace lacuna::detail
