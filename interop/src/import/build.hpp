#pragma once

#include "interop/src/import/converter.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna::interop::importing {

/// Records the model with its format's converters. `budget` has been charged for its constants.
Graph build_graph(Model model, std::initializer_list<Family> families, const Limits& limits, Budget& budget);

}  // namespace lacuna::interop::importing
