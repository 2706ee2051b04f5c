#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>
#include <vector>

#include "lacuna/interop/schema.hpp"

// The flags with which a program reads tables. They need only CLI11 and the public headers, so examples can share them.
namespace lacuna::command {

inline constexpr auto table_group = "Tables";
inline constexpr auto limit_group = "Limits";

/// One value at each use, so that it does not swallow a file's name that follows.
inline CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<std::string>& values,
                                   const std::string& kind, const std::string& help) {
  return app.add_option(flag, values, help + ". Repeat it for more")->allow_extra_args(false)->type_name(kind);
}

inline void add_character(CLI::App& app, const std::string& flag, std::optional<char>& character,
                          const std::string& help) {
  const auto set = [flag, &character](const std::string& text) {
    const bool is_tab = text == "tab" || text == "\\t";
    if (!is_tab && text.size() != 1) throw CLI::ValidationError(flag, "it takes one character");
    character = is_tab ? '\t' : text[0];
  };
  app.add_option_function<std::string>(flag, set, help)->type_name("CHARACTER");
}

/// `--clock` and `--time-format` belong to the `--time` before them, or else to the first.
inline void add_time_flags(CLI::App& app, std::vector<interop::TimeColumnOptions>& times) {
  using interop::TimeColumnOptions;
  const auto add = [&](const std::string& flag, std::string TimeColumnOptions::*part, const std::string& help) {
    const auto set = [&times, flag, part](const std::string& text) {
      if (times.empty() || (part == &TimeColumnOptions::column && !times.back().column.empty())) times.emplace_back();
      if (!(times.back().*part).empty()) throw CLI::ValidationError(flag, "it is given twice for one --time");
      times.back().*part = text;
    };
    return app.add_option_function<std::string>(flag, set, help)->trigger_on_parse();
  };
  add("--time", &TimeColumnOptions::column, "A column of dates, times or seconds. Repeat it for more")
      ->type_name("COLUMN");
  add("--clock", &TimeColumnOptions::clock, "A second column for --time, with the time of day")->type_name("COLUMN");
  add("--time-format", &TimeColumnOptions::format,
      "How --time is written, such as \"%d/%m/%Y %H:%M\"; by default ISO 8601")
      ->type_name("FORMAT");
}

/// Adds a flag for each of the options and limits. It changes the defaults of flags that are added later.
/// `like` takes the name of a file, for `apply_like` once all flags are parsed.
inline void add_table_flags(CLI::App& app, interop::CsvOptions& csv, std::string& like) {
  app.option_defaults()->group(table_group);
  app.add_option("--like", like, "Read with the columns and labels of this table, or of a saved schema")
      ->type_name("FILE");
  add_repeatable(app, "--missing", csv.missing, "VALUE", "A value that marks a gap, as in --missing=-200");
  add_repeatable(app, "--text-columns", csv.text_columns, "NAME", "A column that is text, whatever it holds");
  add_repeatable(app, "--keep-labels", csv.keep_labels, "WORD", "A word such as NA that is a label in text, not a gap");
  add_repeatable(app, "--units", csv.units, "SYMBOL", "A symbol to drop from numbers, such as % or kg");
  app.add_flag("--categories", csv.categories, "Read text columns as the arrays codes and codes_valid");
  add_time_flags(app, csv.times);
  app.add_flag("--booleans", csv.booleans, "Read true and false, or yes and no, as 1 and 0");
  app.add_flag("--escaped-text", csv.escaped_text, "Drop the apostrophe that guards text such as '=1+1");
  app.add_flag("--accounting", csv.accounting, "Read (5) and 5- as -5");
  app.add_flag("--ragged-rows", csv.ragged_rows, "Let rows differ in length");
  app.add_option_function<std::string>(
         "--dtype", [&csv](const std::string& name) { csv.dtype = name == "f32" ? DType::f32 : DType::f64; },
         "The type of the numbers; by default f32")
      ->check(CLI::IsMember({"f32", "f64"}));
  add_character(app, "--separator", csv.separator, "The character between cells, or tab");
  add_character(app, "--quote", csv.quote, "The quote around cells: double or single");
  add_character(app, "--decimal", csv.decimal, "The decimal mark: a point or a comma");
  app.add_option("--header-line", csv.header_line, "The line of the column names, or 0 for none");
  app.add_option("--header-rows", csv.header_rows, "How many rows hold the column names");
  app.add_option("--first-line", csv.first_line, "The first line of data");
  app.add_option("--last-line", csv.last_line, "The last line of data");
  app.add_option("--keep-empty-rows", csv.keep_empty_rows, "Whether an empty row is a row of gaps: true or false");

  app.option_defaults()->group(limit_group)->always_capture_default();
  const CLI::AsSizeValue size(false);
  app.add_option("--max-bytes", csv.limits.max_bytes, "The most in one file's tensors, such as 8GiB")
      ->transform(CLI::Validator(size).description(""));
  app.add_option("--max-implied-bytes", csv.limits.max_implied_bytes, "The most that a file describes without storing")
      ->transform(CLI::Validator(size).description(""));
  app.add_option("--max-items", csv.limits.max_items, "The most columns, arrays, points or nodes in one file");
  app.add_option("--max-loop-steps", csv.limits.max_loop_steps, "The most steps of a model's loop and those inside it");
}

/// Sets `csv.like` from a file, if one is named. A table is read under the same flags.
inline void apply_like(const std::string& file, interop::CsvOptions& csv) {
  if (file.empty()) return;
  interop::CsvOptions options = csv;
  // These count another file's lines. Leaving rows out could lose a label, and so change the codes.
  options.first_line = options.last_line = std::nullopt;
  csv.like = interop::load_schema(file, options);
}

/// The readers' errors spell an option as C++ does, such as header_line. These are the flags for those in a message.
inline std::string flags_named_in(std::string_view message, const CLI::App& action) {
  const std::size_t advice = std::min(message.find("the option "), message.find("Limits::"));
  std::string flags;
  for (const CLI::Option* option : action.get_options()) {
    if (option->get_group() != table_group && option->get_group() != limit_group) continue;
    std::string name = option->get_lnames()[0];
    std::ranges::replace(name, '-', '_');
    if (name == "time" || name == "clock" || name == "time_format") name = "option times";
    if (message.find(name, advice) != std::string_view::npos) flags += " " + option->get_name();
  }
  return flags;
}

}  // namespace lacuna::command
