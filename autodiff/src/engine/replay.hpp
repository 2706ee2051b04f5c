#pragma once

#include <span>

#include "autodiff/src/ir/graph_data.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna::detail {

struct GraphAccess {
  static const GraphData& data(const Graph& graph) { return *graph.data_; }
  static Graph make(GraphData data) { return Graph(std::make_shared<const GraphData>(std::move(data))); }
};

/// Which of a graph's assignments and checks a replay carries out.
enum class Effects : std::uint8_t {
  none,
  /// Only those that advance a generator that was drawn from.
  draws,
  all,
};

/// Applies the ops that `wanted` need, through `apply`, and gives those values. There is an argument for each
/// placeholder, which may have no value if it is not needed. Each of `differentiated` gets a node of its own, at which
/// a gradient can be taken.
std::vector<Var> replay(const GraphData& graph, std::span<const Var> arguments, std::span<const ValueId> wanted,
                        Effects effects, std::span<const ValueId> differentiated = {});

}  // namespace lacuna::detail
