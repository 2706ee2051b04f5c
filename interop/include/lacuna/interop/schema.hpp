#pragma once

#include <filesystem>

#include "lacuna/interop/csv.hpp"

namespace lacuna::interop {

/// The schema that `save_schema` put in a file. Any file but safetensors is read as a table, under `options`, and
/// gives its own.
Schema load_schema(const std::filesystem::path& path, const CsvOptions& options = {});

/// Adds a schema to the metadata of a graph, a checkpoint or other safetensors, in place of any that is there. If
/// there is no such file, it makes one with no tensors. The write is atomic. Saving the model again drops the schema.
void save_schema(const std::filesystem::path& path, const Schema& schema);

}  // namespace lacuna::interop
