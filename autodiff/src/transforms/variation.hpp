#pragma once

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/ir/reach.hpp"

namespace lacuna::detail {

/// Which values of a graph differ from row to row, under `vmap`.
struct Variation {
  /// From the placeholders and the cells that do. In a loop's body, the first `states` results come back as
  /// placeholders.
  Variation(const GraphData& graph, const Flags& placeholders, int states = 0, const Flags& cells = {});

  Flags of(std::span<const ValueId> values) const;

  Marks varies;
  /// Whether a shape may differ too, so that the rows must go one at a time.
  bool is_ragged = false;
};

/// The same for the bodies of one instruction.
struct BodyVariation {
  BodyVariation(const Instruction& instruction, const Flags& inputs);

  /// Of the bodies' placeholders, which may be more than of the inputs that start them.
  Flags placeholders;
  Flags results;
  bool is_ragged = false;
};

}  // namespace lacuna::detail
