#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "lacuna/core/named_tensors.hpp"

namespace lacuna {

/// The text that a safetensors file may carry beside its tensors.
using Metadata = std::map<std::string, std::string, std::less<>>;

/// The contents of a safetensors file.
struct Safetensors {
  /// By name.
  NamedTensors tensors;
  /// Empty if the file has none.
  Metadata metadata;
};

/// Reads a safetensors file. F16 and BF16 become f32. The header is checked in full before any tensor is allocated.
Safetensors load_safetensors(const std::filesystem::path& path);

/// Writes a safetensors file atomically: if the write fails or is killed, an older file at `path` stays whole.
void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata = {});

}  // namespace lacuna
