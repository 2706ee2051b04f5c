#include "interop/src/csv/schema.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <sstream>

#include "interop/src/reading.hpp"
#include "lacuna/core/safetensors.hpp"
#include "lacuna/interop/schema.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

using Texts = std::vector<std::string>;

constexpr std::string_view schema_version_line = "version 1";

// Calls `visit` with the saved name of each option that a schema keeps, and that member of each of `options`. The
// others belong to one file or one program, but for text_columns, which the columns' kinds replace.
template <class Visit, class... Options> void for_kept_options(const Visit& visit, Options&... options) {
  visit("missing", options.missing...);
  visit("keep_labels", options.keep_labels...);
  visit("categories", options.categories...);
  visit("dtype", options.dtype...);
  visit("separator", options.separator...);
  visit("quote", options.quote...);
  visit("decimal", options.decimal...);
  visit("units", options.units...);
  visit("accounting", options.accounting...);
  visit("header_line", options.header_line...);
  visit("header_rows", options.header_rows...);
  visit("first_line", options.first_line...);
  visit("keep_empty_rows", options.keep_empty_rows...);
  visit("ragged_rows", options.ragged_rows...);
  visit("booleans", options.booleans...);
  visit("escaped_text", options.escaped_text...);
  visit("time", options.times...);
}

void inherit(bool& option, bool kept) { option = option || kept; }
void inherit(DType& option, DType kept) { option = option == CsvOptions().dtype ? kept : option; }
void inherit(Texts& option, const Texts& kept) {
  for (const std::string& text : kept) {
    if (std::ranges::find(option, text) == option.end()) option.push_back(text);
  }
}
void inherit(std::vector<TimeColumnOptions>& option, const std::vector<TimeColumnOptions>& kept) {
  if (option.empty()) option = kept;
}
template <class T> void inherit(std::optional<T>& option, const std::optional<T>& kept) {
  if (!option) option = kept;
}

void inherit_options(CsvOptions& options, const CsvOptions& kept) {
  for_kept_options([](std::string_view, auto& option, const auto& value) { inherit(option, value); }, options, kept);
}

// Labels are bytes in any encoding, and metadata must be UTF-8, so all but plain ASCII is written as %XX.
void write_entry(std::string& text, std::string_view key, const std::string& value) {
  text.append("\n").append(key).append(" ");
  for (const unsigned char c : value) {
    text += c >= ' ' && c <= '~' && c != '%' ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
}
void write_entry(std::string& text, std::string_view key, const Texts& values) {
  for (const std::string& value : values) write_entry(text, key, value);
}
void write_entry(std::string& text, std::string_view key, const std::vector<TimeColumnOptions>& times) {
  for (const TimeColumnOptions& time : times) {
    write_entry(text, key, time.column);
    if (!time.clock.empty()) write_entry(text, "clock", time.clock);
    if (!time.format.empty()) write_entry(text, "time_format", time.format);
  }
}
template <class T> void write_entry(std::string& text, std::string_view key, const T& value) {
  write_entry(text, key, fmt::format("{}", value));
}
template <class T> void write_entry(std::string& text, std::string_view key, const std::optional<T>& value) {
  if (value) write_entry(text, key, *value);
}

std::string schema_text(const Schema& schema) {
  std::string text(schema_version_line);
  for_kept_options([&](std::string_view key, const auto& value) { write_entry(text, key, value); }, schema.options());
  write_entry(text, "number", schema.columns());
  for (const Schema::Text& column : schema.text_columns()) {
    write_entry(text, "text", column.name);
    write_entry(text, "label", column.labels);
  }
  return text;
}

template <class T> bool parse_integer(std::string_view text, T& value, int base = 10) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size();
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      if (at + 2 >= text.size() || !parse_integer(text.substr(at + 1, 2), byte, 16)) return std::nullopt;
      at += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// Each says whether the text suits the option.
bool parse_option(const std::string& text, Texts& option) {
  option.push_back(text);
  return true;
}
bool parse_option(const std::string& text, std::vector<TimeColumnOptions>& option) {
  option.push_back({text});
  return true;
}
bool parse_option(const std::string& text, bool& option) {
  option = text == "true";
  return option || text == "false";
}
bool parse_option(const std::string& text, DType& option) {
  option = text == "f64" ? DType::f64 : DType::f32;
  return text == "f32" || text == "f64";
}
bool parse_option(const std::string& text, char& option) {
  option = text[0];
  return text.size() == 1;
}
bool parse_option(const std::string& text, std::int64_t& option) { return parse_integer(text, option); }
template <class T> bool parse_option(const std::string& text, std::optional<T>& option) {
  return parse_option(text, option.emplace());
}

bool parse_entry(std::string_view line, Table& table, CsvOptions& options) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos) return false;
  const std::string_view key = line.substr(0, space);
  const std::optional<std::string> value = percent_decoded(line.substr(space + 1));
  if (!value) return false;
  if (key == "number") return parse_option(*value, table.columns);
  if (key == "label") return !table.text_columns.empty() && parse_option(*value, table.text_columns.back().labels);
  if (key == "text") {
    table.text_columns.push_back({*value, {}, {}});
    return true;
  }
  if (key == "clock" || key == "time_format") {
    if (options.times.empty()) return false;
    (key == "clock" ? options.times.back().clock : options.times.back().format) = *value;
    return true;
  }
  bool parsed = false;
  for_kept_options(
      [&](std::string_view name, auto& option) { parsed = parsed || (name == key && parse_option(*value, option)); },
      options);
  return parsed;
}

Schema parse_schema(const Metadata& metadata, const Limits& limits) {
  const auto entry = metadata.find(schema_key);
  if (entry == metadata.end()) fail("the file holds no schema; add one with save_schema, or --save-schema");
  std::istringstream lines(entry->second);
  std::string line;
  if (!std::getline(lines, line) || line != schema_version_line) {
    fail("its schema starts with {}, not {}; open it with a newer Lacuna", quote(line), quote(schema_version_line));
  }
  Table table;
  CsvOptions options;
  while (std::getline(lines, line)) {
    if (!parse_entry(line, table, options)) fail("its schema is malformed at {}", quote(line));
    Budget(limits).require_items(std::ssize(table.columns) + std::ssize(table.text_columns) + std::ssize(options.times),
                                 "columns");
  }
  return {table, options};
}

}  // namespace

CsvOptions with_schema_options(CsvOptions options) {
  if (!options.like) return options;
  const CsvOptions& kept = options.like->options();
  if (options.categories && !kept.categories && !options.like->text_columns().empty()) {
    fail("the schema has no labels to give codes by; make it from a table that is read with the option categories");
  }
  inherit_options(options, kept);
  return options;
}

}  // namespace csv

struct Schema::Contents {
  std::vector<std::string> columns;
  std::vector<Text> text_columns;
  CsvOptions options;
};

Schema::Schema(const Table& table, const CsvOptions& options) {
  Contents contents{table.columns, {}, {}};
  csv::inherit_options(contents.options, csv::with_schema_options(options));
  for (const TextColumn& column : table.text_columns) {
    if (std::ranges::adjacent_find(column.labels, std::greater_equal{}) != column.labels.end()) {
      fail("Schema: the labels of {} are not sorted and distinct", quote(column.name));
    }
    if (!column.labels.empty()) contents.options.categories = true;
    contents.text_columns.push_back({column.name, column.labels});
  }
  contents_ = std::make_shared<const Contents>(std::move(contents));
}

const std::vector<std::string>& Schema::columns() const { return contents_->columns; }
const std::vector<Schema::Text>& Schema::text_columns() const { return contents_->text_columns; }
const CsvOptions& Schema::options() const { return contents_->options; }

Schema load_schema(const std::filesystem::path& path, const CsvOptions& options) {
  if (!with_path("loading", path, [&] { return looks_like_safetensors(path); }))
    return {load_csv(path, options), options};
  const Metadata metadata = load_safetensors(path).metadata;
  return with_path("loading", path, [&] { return csv::parse_schema(metadata, options.limits); });
}

void save_schema(const std::filesystem::path& path, const Schema& schema) {
  Safetensors file;
  if (std::error_code error; std::filesystem::exists(path, error)) {
    with_path("saving", path, [&] {
      if (!looks_like_safetensors(path))
        fail("a schema can be added only to a graph, a checkpoint or other safetensors");
    });
    file = load_safetensors(path);
  }
  file.metadata[csv::schema_key] = csv::schema_text(schema);
  save_safetensors(path, file.tensors, file.metadata);
}

}  // namespace lacuna::interop
