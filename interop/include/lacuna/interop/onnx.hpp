#pragma once

#include <filesystem>
#include <optional>

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/core/error.hpp"
#include "lacuna/interop/limits.hpp"
#include "lacuna/interop/weights.hpp"

namespace lacuna::interop {

/// An ONNX model of opset 7 to 27. A later one loads with a warning on the standard error. Its float weights become
/// parameters, and its values keep their names.
Graph load_onnx(const std::filesystem::path& path, const Limits& limits = {});

/// Options for `save_onnx`.
struct OnnxExportOptions {
  /// If true, each cell that the graph reads and assigns becomes an input with its name, and an output `NAME.next` to
  /// feed back. It starts from zeros, or else from the output `NAME.first`. If false, assignments are left out. If
  /// absent they are too, with a warning where an output depends on such a state.
  std::optional<bool> state = std::nullopt;
};

/// Writes what the graph's outputs need as an ONNX model, atomically, with the cells' present values.
void save_onnx(const std::filesystem::path& path, const Graph& graph, const OnnxExportOptions& options = {});

}  // namespace lacuna::interop
