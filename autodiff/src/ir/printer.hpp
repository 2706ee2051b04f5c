#pragma once

#include <string>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// A line for each value, such as `%3: f32[2] = sum(%1, axes=0)`, with each body indented below its op.
std::string to_text(const GraphData& graph);

/// The inputs of an instruction, and those of its attributes that are no bodies: `x, axes=0, keep_dims=false`.
std::string arguments_text(const GraphData& graph, const Instruction& instruction);

/// The bodies of an instruction, each under its attribute's name.
std::string bodies_text(const Instruction& instruction);

}  // namespace lacuna::detail
