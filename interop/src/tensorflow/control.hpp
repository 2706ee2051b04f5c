#pragma once

#include "interop/src/import/model.hpp"
#include "interop/src/reading.hpp"

// TensorFlow has two forms of control flow. Switch, Merge, Enter and Exit are first nested into the other, While and
// If, and those are then written as ONNX's Loop and If.
namespace lacuna::interop::importing {

/// A node of a GraphDef, with its control inputs, which are all that places a constant in a branch.
struct FlowNode {
  NodeRecord record;
  std::vector<std::string> after;
  /// False for an input, a constant and a node that gives nothing.
  bool is_computed;
};

/// The nodes that `outputs` need, in order, as a graph whose branches and loops are nodes with subgraphs. With
/// `drops_inner_outputs`, those of `outputs` that lie inside a branch or a loop are left out.
Subgraph nested_graph(const std::vector<FlowNode>& nodes, std::vector<std::string> outputs, bool drops_inner_outputs,
                      Budget& budget);

/// Like TensorListSetItem, it takes (list, positions, items).
inline constexpr std::string_view set_items_op = "TensorListSetItem of several items";

/// A write to the list that `reserved` made, as one node. The list alone often lacks the shape of its items.
NodeRecord first_write(const NodeRecord& write, const NodeRecord& reserved);

/// An op of TensorFlow 1's arrays as one of lists. Any other node stays as it is.
NodeRecord with_lists_for_arrays(NodeRecord node);

/// Rewrites each While, If and call, and drops the nodes that are then unused.
void lower_control_flow(Subgraph& graph, Budget& budget);

}  // namespace lacuna::interop::importing
