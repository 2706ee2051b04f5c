#pragma once

#include <filesystem>
#include <optional>

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/interop/csv.hpp"
#include "lacuna/interop/onnx.hpp"
#include "lacuna/interop/pose.hpp"

// Which reader or writer serves a file.
namespace lacuna::command {

using Path = std::filesystem::path;

enum class Format : std::uint8_t { graph, onnx, tensorflow, safetensors, npz, npy, idx, table, pose };

constexpr bool is_model(Format format) { return format <= Format::tensorflow; }

/// Other systems' files are known by their names.
std::optional<Format> format_by_name(const Path& path);
/// Any other is safetensors, and may be a graph, as its contents show.
Format format_of(const Path& path);

/// Whether to write safetensors under this name. Under others, the file would pass for a format that it is not.
bool names_safetensors(const Path& path);

/// Whether `save_csv` writes what this name says.
bool names_csv(const Path& path);

Graph load_model(const Path& path, const interop::Limits& limits);
/// As ONNX if the name ends in .onnx.
void save_model(const Path& path, const Graph& model, const interop::OnnxExportOptions& options);

/// The schema in the file of a model, if it has one.
std::optional<interop::Schema> schema_in(const Path& model, const interop::Limits& limits);

/// With the coordinates that `options.missing` lists hidden too.
interop::Pose load_pose(const Path& path, const interop::CsvOptions& options);

/// Whether text columns are read as codes, by the options or by their schema.
bool has_codes(const interop::CsvOptions& options);

/// `values`, with NaN in its gaps, and `valid`. With categories, also `codes` and `codes_valid`, [rows, text columns].
/// With times, also `times` and `times_valid`, [rows, time columns].
NamedTensors arrays_of(const interop::Table& table, const interop::CsvOptions& options);

/// The arrays in any data file. The one array of an .npy or IDX file takes the file's name, less its extension.
NamedTensors load_arrays(const Path& path, const interop::CsvOptions& options);
/// As NumPy's if the name ends in .npz or .npy, and else as safetensors.
void save_arrays(const Path& path, const NamedTensors& arrays);

}  // namespace lacuna::command
