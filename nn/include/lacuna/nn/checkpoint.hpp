#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "lacuna/nn/optimizers.hpp"
#include "lacuna/nn/store.hpp"

/// @file
/// A checkpoint is one safetensors file, whose format is in docs/reference/checkpoints.md. Those that `fit` writes also
/// hold its position in the data, and these functions read them too.
namespace lacuna::nn {

/// Saves every cell of the store and of the optimizer: weights, running statistics, generators, moments, the learning
/// rate and the schedule's place. If the write fails or is killed, an older file at `path` stays whole.
void save_checkpoint(const std::filesystem::path& path, const ParameterStore& store, const Optimizer& optimizer);

/// Restores them, so that training goes on with the bits of an unbroken run. A mismatch throws an error that lists
/// every name at fault, and changes nothing.
void load_checkpoint(const std::filesystem::path& path, ParameterStore& store, Optimizer& optimizer);

/// Several optimizers, such as `{{"generator", adam}, {"critic", sgd}}`. A name is not empty, and has no slash.
using NamedOptimizers = std::map<std::string, Optimizer>;

/// As for one optimizer. Loading needs the same names.
void save_checkpoint(const std::filesystem::path& path, const ParameterStore& store, const NamedOptimizers& optimizers);
void load_checkpoint(const std::filesystem::path& path, ParameterStore& store, const NamedOptimizers& optimizers);

/// Restores the store alone, as for inference.
void load_checkpoint(const std::filesystem::path& path, ParameterStore& store);

}  // namespace lacuna::nn
