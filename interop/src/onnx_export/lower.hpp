#pragma once

#include <set>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::interop::onnx_export {

/// A graph on its way to ONNX. Its cells have become placeholders.
struct Lowered {
  detail::GraphData graph;
  /// For each value of the original graph, what stands for it here, or `no_value` if nothing does.
  std::vector<detail::ValueId> stand_ins;
  /// What cannot be expressed, in its subgraphs too.
  std::set<std::string> refusals = {};
};

/// Rewrites what `outputs` need until every op is an ONNX node.
Lowered lower(const detail::GraphData& graph, const std::vector<detail::ValueId>& outputs);

}  // namespace lacuna::interop::onnx_export
