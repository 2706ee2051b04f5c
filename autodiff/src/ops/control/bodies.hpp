#pragma once

#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/ir/reach.hpp"
#include "autodiff/src/ops/control/control.hpp"

// What the definitions of the control ops share.
namespace lacuna::detail {

inline Spec spec_of(const TensorView& x) { return {x.dtype(), x.shape()}; }
Specs specs_of(std::span<const Var> values);
inline const Spec& result_spec(const GraphData& body, int result) { return body.values[body.results[result]].spec; }

/// Throws unless there is a body, with a result, and it takes arguments of these types.
const GraphData& checked_body(const Body& body, std::span<const Spec> arguments);

/// Throws, with both types, unless a loop's state can become `next`.
void require_same_state(int position, const Spec& state, const Spec& next);

/// `front`, and then `back`.
VarList joined_lists(std::span<const Var> front, std::span<const Var> back);

/// The inputs of a rule's op, from `first` on.
VarList inputs_of(const Backward& rule, int first = 0);

/// The positions of those of a body's results that are used, and the body's values for them.
struct UsedResults {
  UsedResults(const GraphData& body, std::span<const int> uses);

  /// One for each result of the body, up to the last that is used, with `used` at the used positions.
  VarList spread(std::span<const Var> used) const;

  std::vector<int> positions;
  std::vector<ValueId> values;
};

/// The gradient rule of an op whose results are those of a function of its inputs from `first` on. It goes through
/// that function again, so it belongs inside a body, whose results `give` then hands to the rule.
class Pullback {
 public:
  /// The function is one of the `bodies`, run once or, with `states`, as a loop.
  Pullback(Backward& rule, int first, std::initializer_list<const GraphData*> bodies, int states = 0);

  /// Whether any input gets a gradient.
  bool has_targets() const { return !targets_.empty(); }
  /// One gradient for each input that gets one.
  VarList through(const ListFunction& function) const;
  VarList through(const GraphData& body) const;
  void give(std::span<const Var> gradients) const;

 private:
  Backward& rule_;
  int first_;
  std::vector<int> targets_;  // Counted from `first_`.
  std::vector<int> seeded_;   // The results that have a gradient.
  bool differentiable_ = is_tracking();
};

}  // namespace lacuna::detail
