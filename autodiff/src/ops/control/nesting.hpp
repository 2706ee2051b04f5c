#pragma once

#include <algorithm>
#include "autodiff/src/engine/closure.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/detail/nested_values.hpp"

// Between the nested values of a user's function and the flat lists of its Trace.
namespace lacuna::detail {

inline NestedValues nested_as(const Nesting& nesting, std::span<const Var> values) {
  return {decltype(NestedValues::vars)(values), nesting};
}

/// The first of an op's results, as the user's function gave them.
inline NestedValues results_of(const Op& op, const Trace& trace, const Nesting& nesting, std::span<const Var> values) {
  NestedValues results = nested_as(nesting, values);
  if (!trace.gives_losses()) return results;
  for (Var& result : results.vars) result = not_linear_in_losses(std::move(result), op);
  return results;
}

/// The tape takes all of an op's results, but one that no branch tracks, such as a loss's weight, is a constant.
inline void untrack_constants(std::span<const Trace> branches, VarList& results) {
  for (int i = 0; i < branches[0].result_count(); ++i) {
    const auto tracks = [&](const Trace& trace) { return trace.tracks(i); };
    if (std::ranges::none_of(branches, tracks)) results[i] = Var(VarAccess::tensor(results[i]));
  }
}

/// Whether a replay of the trace must be tracked. A recording may be run on tracked values, whatever is tracked now.
inline bool needs_the_tape(const Trace& trace) {
  bool is_needed = thread_context.recording != nullptr;
  for (int i = 0; i < trace.result_count(); ++i) is_needed = is_needed || trace.tracks(i);
  return is_needed && is_tracking();
}

template <class Change> void change_names(Nesting& nesting, const Change& change) {
  for (auto& names : nesting.axis_names) {
    if (!names) continue;
    std::vector<std::string> changed = *names;
    change(changed, static_cast<int>(changed.size()));
    names = std::make_shared<const std::vector<std::string>>(std::move(changed));
  }
}

/// Something with the type of one row, which is tracked if the sequence is.
inline Var example_row(const Var& sequence) {
  const Tensor row = TensorAccess::symbolic(sequence.dtype(), Dims(extents(sequence.shape(), 1, sequence.rank())), 1);
  return VarAccess::make(row, VarAccess::node(sequence), VarAccess::output(sequence));
}

}  // namespace lacuna::detail
