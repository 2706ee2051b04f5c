#include "interop/command/actions.hpp"

#include "core/src/printable.hpp"
#include "interop/command/formats.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/interop/schema.hpp"

namespace lacuna::command {
namespace {

using detail::fail;
using detail::printable;

NamedTensors load_feeds(const Request& request, const Graph& model) {
  const std::vector<ValueInfo> placeholders = model.placeholders();
  interop::CsvOptions reading = request.reading;
  NamedTensors feeds;
  for (const std::string& file : request.inputs) {
    if (!reading.like && format_by_name(file) == Format::table) reading.like = schema_in(request.file, reading.limits);
    NamedTensors arrays = load_arrays(file, reading);
    // Such a file has no names for its arrays, and a model with one input needs none.
    if (const auto format = format_by_name(file); placeholders.size() == 1 && format && format != Format::npz) {
      arrays = {{placeholders[0].name, arrays.size() == 1 ? arrays.begin()->second : arrays.at("values")}};
    }
    feeds.merge(arrays);
    if (!arrays.empty()) fail("{} feeds {} a second time", file, interop::quote(arrays.begin()->first));
  }
  return feeds;
}

void deliver(const Request& request, const NamedTensors& results) {
  if (!request.destination.empty()) return save_arrays(request.destination, results);
  for (const auto& [name, value] : results) {
    fmt::print("{}: {}\n{}\n", printable(name), detail::type_text(value), value);
  }
}

std::string only_output(const Graph& model) {
  const std::vector<ValueInfo> outputs = model.outputs();
  if (outputs.size() != 1) fail("the model has {} outputs; name the value to differentiate with --of", outputs.size());
  return outputs[0].name;
}

// A copy as text should lose neither labels nor digits.
interop::CsvOptions keeping_everything(const Request& request) {
  interop::CsvOptions options = request.reading;
  options.categories = true;
  if (std::ranges::count(request.table_flags, "--dtype") == 0) options.dtype = DType::f64;
  return options;
}

void convert_table(const Request& request) {
  const bool stays_text = names_csv(request.destination);
  const interop::CsvOptions options = stays_text ? keeping_everything(request) : request.reading;
  const interop::Table table = interop::load_csv(request.file, options);
  stays_text ? interop::save_csv(request.destination, table)
             : save_arrays(request.destination, arrays_of(table, options));
  if (!request.schema_destination.empty()) interop::save_schema(request.schema_destination, {table, options});
  if (stays_text) return;
  for (std::size_t i = 0; i < table.time_columns.size(); ++i)
    fmt::print("times {}: {}\n", i, printable(table.time_columns[i].name));
  for (std::size_t i = 0; i < table.columns.size(); ++i) fmt::print("values {}: {}\n", i, printable(table.columns[i]));
  for (std::size_t i = 0; i < table.text_columns.size(); ++i) {
    fmt::print("{}: {}\n", has_codes(request.reading) ? fmt::format("codes {}", i) : "left out, as text",
               printable(table.text_columns[i].name));
  }
}

void convert_model(const Request& request) {
  const Graph model = load_model(request.file, request.reading.limits);
  const std::optional<interop::Schema> schema = schema_in(request.file, request.reading.limits);
  save_model(request.destination, model, {.state = request.exports_state});
  if (schema && names_safetensors(request.destination)) interop::save_schema(request.destination, *schema);
}

}  // namespace

void require_flags_apply(const Request& request) {
  const auto reads = [&](Format format) {
    const auto has_format = [&](const std::string& file) { return format_by_name(file) == format; };
    return has_format(request.file) || std::ranges::any_of(request.inputs, has_format);
  };
  if (reads(Format::table)) return;
  for (const std::string& flag : request.table_flags) {
    if (flag != "--missing") fail("{} is for tables, and no file is named as one, such as NAME.csv", flag);
    if (!reads(Format::pose)) fail("--missing is for tables and poses, and no file is named as one, such as NAME.csv");
  }
}

void run(const Request& request) {
  const Graph model = load_model(request.file, request.reading.limits);
  std::vector<std::string> names = request.names;
  if (names.empty()) {
    for (const ValueInfo& output : model.outputs()) names.push_back(output.name);
  }
  deliver(request, model.run(load_feeds(request, model), names));
}

void grad(const Request& request) {
  const Graph model = load_model(request.file, request.reading.limits);
  std::vector<std::string> names = request.names;
  if (names.empty()) {
    for (const Parameter& parameter : model.parameters()) names.push_back(parameter.name());
  }
  if (names.empty()) fail("the model has no parameters; name a value to differentiate by with --wrt");
  const std::string loss = request.loss.empty() ? only_output(model) : request.loss;
  deliver(request, model.gradients(load_feeds(request, model), loss, names));
}

void convert(const Request& request) {
  const Format format = format_of(request.file);
  if (const Path path = request.schema_destination; !path.empty() && !names_safetensors(path))
    fail("cannot save a schema in {}; end its name in .safetensors", path.string());
  if (format == Format::table) return convert_table(request);
  if (is_model(format)) return convert_model(request);
  save_arrays(request.destination, load_arrays(request.file, request.reading));
}

}  // namespace lacuna::command
