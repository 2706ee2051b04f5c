#pragma once

#include <limits>

#include "autodiff/src/engine/closure.hpp"
#include "autodiff/src/engine/rule.hpp"

// The ops that run bodies. Each takes, after its own inputs, what its body captured. None has a kernel: its composed
// form interprets the body, and a plan gives it a runner.
namespace lacuna::detail {

/// From (states, sequences, captures) to (states, stacked ys). The body gets one row of each sequence.
struct Scan {
  Body body = {};
  std::int64_t states = 0;
  std::int64_t sequences = 0;
  /// The number of steps, if there are no sequences. Otherwise it is empty.
  Integers length = {};
  bool reverse = false;

  Fields fields() {
    return {
        {"body", &body}, {"states", &states}, {"sequences", &sequences}, {"length", &length}, {"reverse", &reverse}};
  }
};

/// From (states, captures) to (states, the number of steps). It runs while the first state, a boolean, is true.
struct While {
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  Body body = {};
  std::int64_t max_steps = unlimited;

  Fields fields() { return {{"body", &body}, {"max_steps", &max_steps}}; }
  /// Throws if another step would be one too many.
  void require_room_after(std::int64_t steps) const;
};

/// From (predicate, captures), which both bodies take.
struct Branches {
  Body if_true = {};
  Body if_false = {};

  Fields fields() { return {{"if_true", &if_true}, {"if_false", &if_false}}; }
};

/// From (captures). Its gradient runs the body again. Extents inside it may depend on data, even in a plan.
struct Recompute {
  Body body = {};

  Fields fields() { return {{"body", &body}}; }
};

extern const Op scan_op;
extern const Op while_op;
extern const Op cond_op;
extern const Op recompute_op;

// These record functions that touch no cell, and apply the op. They may give more results than the function does.

struct ScanInputs {
  VarList states;
  VarList sequences;
  /// It counts only if there are no sequences.
  Integers length;
  bool reverse = false;
};
VarList apply_scan(const ScanInputs& inputs, const ListFunction& step);
VarList apply_while(const VarList& states, const ListFunction& step, std::int64_t max_steps);
VarList apply_cond(const Var& predicate, const std::function<VarList()>& if_true,
                   const std::function<VarList()>& if_false);
VarList apply_recompute(const std::function<VarList()>& function);

}  // namespace lacuna::detail
