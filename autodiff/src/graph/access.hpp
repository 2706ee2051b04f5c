#pragma once

#include "autodiff/src/ir/graph_data.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna::detail {

struct GraphAccess {
  static const GraphData& data(const Graph& graph) { return *graph.data_; }
  static Graph make(GraphData data) { return Graph(std::make_shared<const GraphData>(std::move(data))); }
};

}  // namespace lacuna::detail
