#pragma once

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::interop::onnx_export {

/// The graph with a placeholder NAME and an output NAME.next in place of each cell that it reads and assigns, and an
/// output NAME.first if that cell's value is not all zeros. The cell stays in the list, with that placeholder as its
/// initial value.
detail::GraphData with_state_at_border(detail::GraphData graph);

/// Says on the standard error that an export leaves out the assignments of a state, if the outputs depend on one.
void warn_of_lost_state(const detail::GraphData& graph);

}  // namespace lacuna::interop::onnx_export
