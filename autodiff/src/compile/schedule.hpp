#pragma once

#include <deque>

#include <span>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Where a value's elements are: a layout of the buffer of its `root`, a value that is not a view.
struct Placement {
  ValueId root = no_value;
  const Layout* layout = nullptr;
};

/// Instructions that run as one step.
struct Stage {
  enum class Kind : std::uint8_t {
    lone,
    fused,  ///< Element-wise ones of one shape, with any sums that close them.
    flat,   ///< Any whose values are all small.
  };
  struct Input {
    ValueId value;
    bool by_rows;
  };

  std::vector<int> instructions;
  Kind kind = Kind::lone;
  /// Those of a lone instruction's op.
  Traits traits = Traits::none;
  /// The working memory of a lone instruction's bodies.
  std::int64_t scratch_bytes = 0;
  /// What it reads from other stages: an op's inputs in order, or those of several once each.
  std::vector<Input> inputs = {};
  /// Whether it can make a few rows of its results at a time, from the same rows of the inputs that say so.
  bool by_rows = false;
};

/// Stages [begin, end) that run together on one block of rows after another. What passes between them stays in the
/// cache, and on one core.
struct BlockedLoop {
  int begin;
  int end;
  std::int64_t rows;
  std::int64_t block_rows;
};

struct Schedule {
  std::vector<Placement> placements;  // By value.
  std::deque<Layout> layouts;         // Theirs. Values of one shape share its row-major one.
  std::vector<int> cells_by_columns;  // The positions of those that are placed so.
  std::vector<Stage> stages;
  std::vector<BlockedLoop> blocked_loops;
};

/// Whether every shape and attribute is known, in its bodies too, but for those of `recompute`.
bool is_static(const GraphData& graph);

/// Throws for the first of its own ops whose shape depends on data.
void require_static(const GraphData& graph);

/// Whether dispatch would be most of its cost: each value, in its bodies too, has from 1 to 64 elements.
bool is_small(const GraphData& graph, const Instruction& instruction);
bool is_small(const GraphData& graph);

/// Resolves the views, which then cost nothing, and groups the other instructions into stages. Throws for an op whose
/// shape depends on data.
Schedule make_schedule(const GraphData& graph);

}  // namespace lacuna::detail
