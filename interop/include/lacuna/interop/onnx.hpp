#pragma once

#include <filesystem>

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/core/error.hpp"
#include "lacuna/interop/limits.hpp"
#include "lacuna/interop/weights.hpp"

namespace lacuna::interop {

/// An ONNX model of opset 7 to 27. A later one loads with a warning on the standard error. Its float weights become
/// parameters, and its values keep their names.
Graph load_onnx(const std::filesystem::path& path, const Limits& limits = {});

/// Writes what the graph's outputs need as an ONNX model, atomically, with the cells' present values.
void save_onnx(const std::filesystem::path& path, const Graph& graph);

}  // namespace lacuna::interop
