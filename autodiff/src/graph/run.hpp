#pragma once

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Which of a Graph's assignments and checks a run carries out.
enum class Changes : std::uint8_t {
  /// Only those that advance a generator that was drawn from.
  draws,
  all,
};

/// Applies the ops that `wanted` need, and gives those values. An argument may have no value if it is not needed. Each
/// of `differentiated` gets a node of its own, at which a gradient can be taken.
std::vector<Var> run_graph(const GraphData& graph, VarList arguments, std::span<const ValueId> wanted, Changes changes,
                           std::span<const ValueId> differentiated = {});

}  // namespace lacuna::detail
