#pragma once

#include <span>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Makes every use of a repeated computation, or of a view that changes nothing, refer to the first such value, in
/// the graph and in `results`. Gives the positions of the instructions that the results, the assignments and the
/// effects still need.
std::vector<int> simplify(GraphData& graph, std::span<ValueId> results);

}  // namespace lacuna::detail
