#pragma once

#include <filesystem>

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/core/error.hpp"
#include "lacuna/interop/limits.hpp"
#include "lacuna/interop/weights.hpp"

namespace lacuna::interop {

/// A frozen TensorFlow GraphDef. Its float weights become parameters, and its values keep their nodes' names.
Graph load_tensorflow(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace lacuna::interop
