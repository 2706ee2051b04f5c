#include <cmath>

#include "autodiff/src/graph/table_text.hpp"
#include "core/src/printable.hpp"
#include "interop/command/actions.hpp"
#include "interop/command/formats.hpp"
#include "interop/src/csv/calendar.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/core/safetensors.hpp"

namespace lacuna::command {
namespace {

using detail::printable;
using detail::TableText;

std::int64_t count_missing(const Masked& data) { return data.size() - count(data).item<std::int64_t>(); }

// A row for each array or column, with its gaps and the range of its valid entries.
class Statistics {
 public:
  explicit Statistics(const std::string& heading) : table_({heading, "type", "missing", "min", "mean", "max"}, 2) {}

  void add(std::string_view name, const Masked& data) {
    const Masked numbers = is_floating(data.dtype()) ? data : cast(data, DType::f64);
    const bool has_values = count_missing(data) < data.size();
    const auto text = [&](const Masked& x) { return has_values ? fmt::format("{:g}", x.zero_filled().item()) : ""; };
    table_.add({printable(name), fmt::format("{}{}", data.dtype(), data.shape()), std::to_string(count_missing(data)),
                text(min(numbers)), text(mean(numbers)), text(max(numbers))});
  }

  void add(const interop::TextColumn& column) {
    table_.add({printable(column.name), fmt::format("text, {} distinct", column.labels.size()),
                std::to_string(count_missing(column.codes))});
  }

  void add(const interop::TimeColumn& column) {
    const Masked& times = column.microseconds;
    const auto text = [&](const Masked& x) {
      return count_missing(x) == 0 ? interop::csv::time_text(x.zero_filled().item<std::int64_t>()) : "";
    };
    table_.add(
        {printable(column.name), "time", std::to_string(count_missing(times)), text(min(times)), "", text(max(times))});
  }

  void add_unread(const interop::TextColumn& column) { table_.add({printable(column.name), "text, not read"}); }

  void print() const { fmt::print("{}", table_.text()); }

 private:
  TableText table_;
};

void inspect_model(const Graph& model) {
  fmt::print("{}", model.summary());
  const auto list = [](std::string_view role, const std::vector<ValueInfo>& values) {
    for (const auto& [name, dtype, shape] : values) fmt::print("{} {}: {}{}\n", role, printable(name), dtype, shape);
  };
  list("input", model.placeholders());
  list("output", model.outputs());
}

void inspect_table(const Path& path, interop::CsvOptions options) {
  // To count the gaps in text too. A schema without labels rules that out.
  if (!options.like) options.categories = true;
  const interop::Table table = interop::load_csv(path, options);
  Statistics statistics("column");
  std::int64_t missing_times = 0;
  for (const interop::TimeColumn& column : table.time_columns) {
    statistics.add(column);
    missing_times += count_missing(column.microseconds);
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) statistics.add(table.columns[i], table.values(Slice{}, i));
  std::int64_t missing_texts = 0;
  for (const interop::TextColumn& column : table.text_columns) {
    if (!has_codes(options)) {
      statistics.add_unread(column);
      continue;
    }
    statistics.add(column);
    missing_texts += count_missing(column.codes);
  }
  const std::int64_t missing_numbers = count_missing(table.values);
  const auto kinds = [&](std::int64_t numeric, std::int64_t text, std::int64_t times, std::string_view what) {
    return fmt::format("{} {} ({} numeric, {} text{})", numeric + text + times, what, numeric, text,
                       table.time_columns.empty() ? "" : fmt::format(", {} time", times));
  };
  fmt::print(
      "{} rows, {}, {}\n", table.values.shape()[0],
      kinds(std::ssize(table.columns), std::ssize(table.text_columns), std::ssize(table.time_columns), "columns"),
      kinds(missing_numbers, missing_texts, missing_times, "missing cells"));
  statistics.print();
}

void inspect_pose(const interop::Pose& pose) {
  const Shape& shape = pose.points.shape();
  fmt::print("{} frames at {:g} fps, {} people, {} points of {} coordinates, {} limbs, {} missing points\n", shape[0],
             pose.fps, shape[1], shape[2], shape[3], pose.limbs.shape()[0],
             count_missing(sum(pose.points, -1, {.missing = Missing::propagate})));
  Statistics statistics("component");
  for (const auto& component : pose.components) {
    statistics.add(component.name, pose.points(ellipsis, component.points, Slice{}));
  }
  statistics.add("(all)", pose.points);
  statistics.print();
}

// An entry is missing if it is NaN, or if the mask that `convert` writes beside its array says so.
Masked with_gaps(const NamedTensors& arrays, const std::string& name) {
  const Tensor& array = arrays.at(name);
  Masked data = is_floating(array.dtype()) ? mask_nan(Var(array)) : Masked(array);
  const auto valid = arrays.find(name == "values" ? "valid" : name + "_valid");
  if (valid == arrays.end() || valid->second.dtype() != DType::boolean || valid->second.shape() != array.shape()) {
    return data;
  }
  return mask(data, valid->second);
}

void inspect_arrays(const Safetensors& file) {
  for (const auto& [key, text] : file.metadata) fmt::print("{}: {}\n", printable(key), printable(text));
  Statistics statistics("array");
  for (const auto& [name, array] : file.tensors) statistics.add(name, with_gaps(file.tensors, name));
  statistics.print();
}

}  // namespace

void inspect(const Request& request) {
  const Format format = format_of(request.file);
  if (format == Format::table) return inspect_table(request.file, request.reading);
  if (format == Format::pose) return inspect_pose(load_pose(request.file, request.reading));
  if (is_model(format)) return inspect_model(load_model(request.file, request.reading.limits));
  if (format == Format::safetensors) return inspect_arrays(load_safetensors(request.file));
  inspect_arrays({load_arrays(request.file, request.reading), {}});
}

}  // namespace lacuna::command
