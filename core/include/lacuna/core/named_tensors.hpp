#pragma once

#include <map>
#include <string>

#include "lacuna/core/tensor.hpp"

namespace lacuna {

/// Tensors by name: a file's contents, a model's weights, or a Graph's feeds and results.
using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace lacuna
