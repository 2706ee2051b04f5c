#pragma once

#include <span>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Where a value's elements are: a layout of the buffer of its `root`, a value that is not a view.
struct Placement {
  ValueId root = no_value;
  Layout layout;
};

/// Instructions that run as one step: a single one, or fused element-wise ones with any sums that close them.
struct Stage {
  struct Input {
    ValueId value;
    bool by_rows;
  };

  std::vector<int> instructions;
  bool fused = false;
  /// What it reads from other stages: an op's inputs in order, or those of a fused stage once each.
  std::vector<Input> inputs = {};
  /// Whether it can make a few rows of its results at a time, from the same rows of the inputs that say so.
  bool by_rows = false;
};

/// Stages [begin, end) that run together on one band of rows after another. What passes between them stays in the
/// cache, and on one core.
struct Sweep {
  int begin;
  int end;
  std::int64_t rows;
  std::int64_t band_rows;
};

struct Schedule {
  std::vector<Placement> placements;  // By value.
  std::vector<Stage> stages;
  std::vector<Sweep> sweeps;
};

/// Resolves the views among the `live` instructions, which then cost nothing, and groups the rest into stages.
/// Throws for an op whose shape depends on data.
Schedule make_schedule(const GraphData& graph, std::span<const int> live);

}  // namespace lacuna::detail
