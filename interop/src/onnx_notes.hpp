#pragma once

#include <algorithm>
#include <string>
#include <string_view>

// What `save_onnx` tells `load_onnx` about training, for which ONNX has no words. Runtimes pass over it.
namespace lacuna::interop {

/// The key, in a model's metadata, of the names of its parameters and of the values that a tool can fold them into. An
/// optimiser keeps that list, although it makes initializers of the constants too. Each is a line.
inline constexpr std::string_view weights_note = "lacuna.weights";

inline std::string as_one_line(std::string name) {
  std::ranges::replace(name, '\n', ' ');
  return name;
}

/// The doc string of an Identity through which no gradient passes.
inline constexpr std::string_view detach_note = "lacuna.detach";

}  // namespace lacuna::interop
