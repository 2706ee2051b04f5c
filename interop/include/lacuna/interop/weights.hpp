#pragma once

#include <string>
#include <vector>

#include "lacuna/autodiff/graph.hpp"

namespace lacuna::interop {

/// The graph with the named float constants and states as parameters, for what an importer did not take to be trained.
/// Those are new cells, and all the others are shared with `graph`.
Graph with_parameters(const Graph& graph, const std::vector<std::string>& names);

}  // namespace lacuna::interop
