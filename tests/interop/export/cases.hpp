#pragma once

#include <functional>

#include "lacuna/autodiff/graph.hpp"

namespace lacuna::test {

/// A graph to export, and feeds with NaN under their masks.
struct ExportCase {
  std::string name;
  Graph graph;
  std::vector<NamedTensors> feeds;
  /// Set if it draws, but its results do not depend on the generator.
  bool has_fixed_results = false;
  /// Unset if it was recorded in part without gradients, as a backward pass is, or if they mean nothing.
  bool keeps_gradients = true;

  /// Whether it draws random numbers, for which a runtime has a generator of its own.
  bool draws() const;
};

/// Values and settings at which ONNX's ops differ from ours.
std::vector<ExportCase> edge_cases();

/// Every row of the op table with its gradients, every layer and every loss, with and without masks and free sizes; and
/// the edge cases.
void for_each_export_case(const std::function<void(const ExportCase&)>& visit);

/// Saves the graph. Gives false if ONNX is known to have no form for one of its ops, and throws if it is refused for
/// another reason.
bool save_if_expressible(const std::filesystem::path& path, const Graph& graph);

}  // namespace lacuna::test
