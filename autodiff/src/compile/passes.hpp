#pragma once

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// The graph after every pass. If the environment has LACUNA_PASSES=verify, it is verified before the first and after
/// each; with LACUNA_PASSES=print, it is printed on stderr there too.
GraphData optimized(GraphData graph);

}  // namespace lacuna::detail
