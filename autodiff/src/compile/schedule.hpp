#pragma once

#include <span>

#include "autodiff/src/graph/graph_data.hpp"

namespace lacuna::detail {

/// Where a value's elements are: a layout of the buffer of its `root`, a value that is not a view.
struct Placement {
  ValueId root = no_value;
  Layout layout;
};

/// Instructions that run as one step: a single one, or fused element-wise ones with any sums that close them.
struct Stage {
  std::vector<int> instructions;
  bool fused = false;
};

struct Schedule {
  std::vector<Placement> placements;  // By value.
  std::vector<Stage> stages;
};

/// Resolves the views among the `live` instructions, which then cost nothing, and groups the rest into stages.
/// Throws for an op whose shape depends on data.
Schedule make_schedule(const GraphData& graph, std::span<const int> live);

}  // namespace lacuna::detail
