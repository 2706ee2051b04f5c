#pragma once

#include "autodiff/src/engine/closure.hpp"
#include "autodiff/src/transforms/variation.hpp"

// Replays, for many rows at once, what was recorded for one.
namespace lacuna::detail {

/// Values, of which those that vary have the rows along a first axis.
struct RowValues {
  VarList values;
  Flags varies;
};

/// The `wanted` values of a graph. Those that are flagged in `with_rows` get every row, whether they vary or not; the
/// others must not vary. The graph's effects are carried out.
VarList replay_for_rows(const GraphData& graph, const RowValues& arguments, const Var& rows,
                        std::span<const ValueId> wanted, const Flags& with_rows, const RowValues& cells = {});

/// A trace's results for each row of the arguments, stacked. Each row has generators of its own, and the other cells
/// that it assigns must get one value from all rows.
VarList call_for_rows(const Trace& trace, std::span<const Var> arguments, const Var& rows);

/// The rule of the ops with bodies.
VarList batched_bodies(BatchedCall& call, const BodyVariation& variation);

}  // namespace lacuna::detail
