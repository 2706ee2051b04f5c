#pragma once

#include "autodiff/src/compile/plan.hpp"
#include "autodiff/src/compile/shared_constants.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "core/src/forks.hpp"

namespace lacuna::detail {

/// The backward half of a differentiable compiled function, which stands on the tape as one op. The forward plan gives,
/// after its results, the values that this half reads.
class BackwardPlan : public std::enable_shared_from_this<BackwardPlan> {
 public:
  /// Goes on with the recording of a function. `start` is a node from just before that began.
  BackwardPlan(Recording& recording, std::span<const Var> arguments, std::span<const Var> results, const Node& start,
               SharedConstants& constants);

  /// The graph of the forward plan.
  GraphData forward() const;

  /// The op's inputs: the arguments, and then the present values of the cells.
  VarList inputs_for(std::span<const Var> arguments) const;
  /// Puts the op behind the forward plan's results, and takes away all but the function's own.
  void add_to_tape(const VarList& inputs, decltype(NestedValues::vars)& results) const;

  void differentiate(Backward& rule) const;

 private:
  using Seeded = SmallVector<bool, 16>;  // For each of `tracked_`, whether it has a cotangent.
  struct Variant {
    Seeded seeded;
    std::vector<int> reached;  // The inputs that get a gradient from those.
    std::unique_ptr<Plan> plan;
  };

  void cut_backward(GraphData joint, SharedConstants& constants);
  Variant plan_variant(const Seeded& seeded) const;
  void run_plan(Backward& rule, std::span<const Var> cotangents) const;
  VarList by_replay(const Backward& rule, std::span<const Var> cotangents) const;

  GraphData source_;            // The function alone, as it was recorded.
  std::vector<int> tracked_;    // The results that take a cotangent.
  std::vector<int> targets_;    // The inputs that get a gradient.
  std::vector<ValueId> saved_;  // Of `source_`.
  GraphData backward_;          // From the saved values and the cotangents.
  mutable std::vector<Variant> variants_;
  mutable ForkSafeMutex mutex_;
};

}  // namespace lacuna::detail
