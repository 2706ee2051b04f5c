#include "interop/command/formats.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include <limits>
#include "core/src/file_kind.hpp"
#include "interop/src/csv/schema.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/interop/idx.hpp"
#include "lacuna/interop/numpy.hpp"
#include "lacuna/interop/onnx.hpp"
#include "lacuna/interop/schema.hpp"
#include "lacuna/interop/tensorflow.hpp"

namespace lacuna::command {
namespace {

using detail::fail;
using interop::looks_like_safetensors;

constexpr std::pair<std::string_view, Format> endings[] = {
    {".onnx", Format::onnx},   {".pb", Format::tensorflow}, {".npz", Format::npz},    {".npy", Format::npy},
    {".csv", Format::table},   {".tsv", Format::table},     {".tab", Format::table},  {".txt", Format::table},
    {".pose", Format::pose},   {".idx", Format::idx},       {".idx.gz", Format::idx}, {"-ubyte", Format::idx},
    {"-ubyte.gz", Format::idx}};

// Programs give these to files of all kinds, safetensors among them.
constexpr std::string_view loose_table_endings[] = {".psv", ".arff", ".data", ".dat", ".test", ".gz"};

// A file with an unknown name is more often another format than damaged safetensors, and the error should say so.
void require_safetensors(const Path& path) {
  interop::with_path("loading", path, [&] {
    if (looks_like_safetensors(path)) return;
    fail(
        "it is not a Lacuna or safetensors file, and its name does not end in .onnx, .pb, .npz, .npy, .csv, .tsv, "
        ".psv, .txt, .data, .arff, .gz, .pose, .idx or -ubyte");
  });
}

NamedTensors arrays_of(const Masked& data) {
  return {{"values", data.fill(NAN).value()}, {"valid", data.valid().value()}};
}

}  // namespace

std::optional<Format> format_by_name(const Path& path) {
  std::string name = path.filename().string();
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const auto& [ending, format] : endings) {
    if (name.ends_with(ending)) return format;
  }
  if (std::ranges::none_of(loose_table_endings, [&](std::string_view ending) { return name.ends_with(ending); }))
    return std::nullopt;
  const bool is_safetensors = std::filesystem::is_regular_file(path) &&
                              interop::with_path("loading", path, [&] { return looks_like_safetensors(path); });
  return is_safetensors ? std::nullopt : std::optional(Format::table);
}

bool names_safetensors(const Path& path) {
  return !format_by_name(path) && (!path.has_extension() || path.extension() == ".safetensors");
}

bool names_csv(const Path& path) {
  const Path kind = (path.extension() == ".gz" ? path.stem() : path).extension();
  return kind == ".csv" || kind == ".tsv";
}

Format format_of(const Path& path) {
  if (const auto format = format_by_name(path)) return *format;
  require_safetensors(path);
  Metadata metadata = load_safetensors(path).metadata;
  return metadata[detail::FileKind::kind_key] == "graph" ? Format::graph : Format::safetensors;
}

Graph load_model(const Path& path, const interop::Limits& limits) {
  const std::optional<Format> format = format_by_name(path);
  if (format == Format::onnx) return interop::load_onnx(path, limits);
  if (format == Format::tensorflow) return interop::load_tensorflow(path, limits);
  if (format) fail("{} is a data file; a model is a Lacuna graph, .onnx or .pb", path.string());
  require_safetensors(path);
  return Graph::load(path);
}

void save_model(const Path& path, const Graph& model, const interop::OnnxExportOptions& options) {
  const std::optional<Format> format = format_by_name(path);
  if (format == Format::onnx) return interop::save_onnx(path, model, options);
  if (!names_safetensors(path)) fail("cannot save a model as {}; end its name in .onnx or .safetensors", path.string());
  model.save(path);
}

std::optional<interop::Schema> schema_in(const Path& model, const interop::Limits& limits) {
  if (format_by_name(model) || !load_safetensors(model).metadata.contains(interop::csv::schema_key))
    return std::nullopt;
  return interop::load_schema(model, {.limits = limits});
}

interop::Pose load_pose(const Path& path, const interop::CsvOptions& options) {
  interop::Pose pose = interop::load_pose(path, options.limits);
  for (const std::string_view text : options.missing) {
    float number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) fail("a pose holds numbers, and --missing={} is not one", text);
    pose.points =
        std::isnan(number) ? mask_nan(pose.points) : mask(pose.points, not_equal(pose.points, number).zero_filled());
  }
  return pose;
}

bool has_codes(const interop::CsvOptions& options) {
  return options.categories || (options.like && options.like->options().categories);
}

NamedTensors arrays_of(const interop::Table& table, const interop::CsvOptions& options) {
  NamedTensors arrays = arrays_of(table.values);
  if (!table.time_columns.empty()) {
    std::vector<Masked> each;
    for (const interop::TimeColumn& column : table.time_columns) each.push_back(column.microseconds);
    const Masked times = stack(each, 1);
    // As datetime64, NumPy reads this as "not a time".
    arrays.emplace("times", times.fill(std::numeric_limits<std::int64_t>::min()).value());
    arrays.emplace("times_valid", times.valid().value());
  }
  if (!has_codes(options) || table.text_columns.empty()) return arrays;
  std::vector<Masked> columns;
  for (const interop::TextColumn& column : table.text_columns) columns.push_back(column.codes);
  const Masked codes = stack(columns, 1);
  arrays.emplace("codes", codes.fill(-1).value());
  arrays.emplace("codes_valid", codes.valid().value());
  return arrays;
}

NamedTensors load_arrays(const Path& path, const interop::CsvOptions& options) {
  const std::optional<Format> format = format_by_name(path);
  if (format == Format::table) return arrays_of(interop::load_csv(path, options), options);
  if (format == Format::pose) return arrays_of(load_pose(path, options).points);
  if (format == Format::npz) return interop::load_npz(path, options.limits);
  if (format == Format::npy) return {{path.stem().string(), interop::load_npy(path, options.limits)}};
  if (format == Format::idx) return {{path.stem().string(), interop::load_idx(path, options.limits)}};
  if (format) fail("{} is a model, not a data file", path.string());
  require_safetensors(path);
  return load_safetensors(path).tensors;
}

void save_arrays(const Path& path, const NamedTensors& arrays) {
  const std::optional<Format> format = format_by_name(path);
  if (names_safetensors(path)) return save_safetensors(path, arrays);
  if (format == Format::npz) return interop::save_npz(path, arrays);
  if (format != Format::npy)
    fail("cannot save arrays as {}; end its name in .safetensors, .npz or .npy", path.string());
  if (arrays.size() != 1) {
    fail("cannot save {} arrays as {}, which holds one; end its name in .safetensors or .npz", arrays.size(),
         path.string());
  }
  interop::save_npy(path, arrays.begin()->second);
}

}  // namespace lacuna::command
