#pragma once

#include "graph_def.pb.h"

namespace lacuna::interop::importing {

/// A function of a GraphDef's library, in the terms of a graph.
struct FunctionGraph {
  /// Each input is a node with the op `argument_op`.
  graph_def::Graph graph;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

inline constexpr std::string_view argument_op = "_Arg";

/// All its names start with `prefix`.
FunctionGraph graph_of(const graph_def::Function& function, const std::string& prefix);

}  // namespace lacuna::interop::importing
