#pragma once

#include <string>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// Gives a value one more name. Throws if it is empty or another value has it.
void add_name(GraphData& graph, const std::string& name, ValueId value);

/// Ends a recording: names cells after themselves and other values after their ops, such as "matmul_2", and picks
/// the outputs if none were listed.
void complete_names(GraphData& graph);

/// Throws if no value has the name.
ValueId value_named(const GraphData& graph, const std::string& name);
std::vector<ValueId> values_named(const GraphData& graph, const std::vector<std::string>& names);

}  // namespace lacuna::detail
