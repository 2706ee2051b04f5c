#pragma once

#include <vector>

#include "autodiff/src/ir/graph_data.hpp"

// Which values of a body depend on which. In a loop's, the first `states` results are the next step's placeholders.
namespace lacuna::detail {

/// One for each value of a graph.
using Marks = std::vector<bool>;

enum class Along : std::uint8_t { any_use, gradients };

/// Marks each of the first `states` of `to` whose partner in `from` is marked, and gives whether that added a mark.
bool carry_marks(std::span<const ValueId> from, std::span<const ValueId> to, int states, Marks& marks);

/// Marks all that the marked values are computed from, in this step or an earlier one.
void mark_sources(const GraphData& body, int states, Along along, Marks& marks);

/// Marks all from which a gradient would flow to the marked values, in this step or a later one.
void mark_dependents(const GraphData& body, int states, Marks& marks);

}  // namespace lacuna::detail
