#pragma once

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Throws, with the first fault, unless each value comes after all that it uses and has the type that its op's shape
/// rule gives, here and in every body.
void verify(const GraphData& graph);

}  // namespace lacuna::detail
