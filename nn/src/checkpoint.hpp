#pragma once

#include "lacuna/core/safetensors.hpp"
#include "lacuna/nn/checkpoint.hpp"
#include "nn/src/named_cells.hpp"

// A checkpoint in memory.
namespace lacuna::detail {

/// The tensors whose names start with `prefix`, without it.
NamedTensors section_of(const NamedTensors& tensors, std::string_view prefix);
/// Adds `section` to `tensors`, with `prefix` in front of its names.
void add_section(NamedTensors& tensors, std::string_view prefix, const NamedTensors& section);

/// What the trained model is made of: the state dict, and the optimizer's parameters that are not in the store.
std::vector<NamedCell> weight_cells(const nn::ParameterStore& store, const nn::Optimizer& optimizer);

/// The present values of the cells, and the format's version.
Safetensors capture_checkpoint(const nn::ParameterStore& store, const nn::Optimizer& optimizer);

/// Whether the metadata calls it a checkpoint, of any version.
bool is_checkpoint(const Safetensors& file);

/// Reads a file, and throws unless it is a checkpoint in a format that is known.
Safetensors read_checkpoint(const std::filesystem::path& path);

/// Assigns every cell, or throws and assigns none. With no optimizer, that section is skipped.
void restore_checkpoint(const Safetensors& checkpoint, nn::ParameterStore& store, nn::Optimizer* optimizer);

}  // namespace lacuna::detail
