// Fills the gaps in a table with nn::Imputer, and writes it back with every other byte as it was. See
// docs/how-to/imputing.md.

#include <fmt/ranges.h>

#include <algorithm>
#include <lacuna/interop/schema.hpp>
#include <lacuna/lacuna.hpp>
#include <numbers>

#include <unistd.h>
#include "examples/pictures/fills.hpp"
#include "interop/command/table_flags.hpp"

using namespace lacuna;
using interop::Table;
using interop::TextColumn;

namespace {

struct Settings {
  std::string input;
  std::string output;
  std::string intervals;
  std::string picture;
  std::string save;
  std::string model;
  std::string like;
  std::string group;
  bool has_dtype = false;
  interop::CsvOptions csv;
  nn::ImputerOptions fit;
  nn::ImputationOptions fill;
};

// Hourly weather, from sensors that fail for single readings and for hours at a time.
void write_sample_table(const std::string& path) {
  constexpr int hours = 2000;
  Rng rng(1);
  const auto drift = [&](int length) {
    return mean(windows(normal(rng, hours + length - 1), length), 1) * std::sqrt(length);
  };
  const Var day = -cos(cast(arange(hours), DType::f32) * (std::numbers::pi / 12));
  const Var sun = 800 * relu(day) * sigmoid(1 + 1.5 * drift(12));
  const Var temperature = 12 + 3 * day + 0.006 * sun + 3 * drift(72);
  const Var humidity = 100 * sigmoid(3 - 0.15 * temperature + 0.3 * drift(24));
  const Var clean = stack({temperature, humidity, sun}, 1);
  const Masked readings(round(clean * normal(rng, clean.shape(), {.mean = 1, .stddev = 0.01}), 1));
  const Masked kept = hold_out(rng, hold_out(rng, readings, 0.08).kept, 0.12, {.span = 10}).kept;
  const Masked microseconds((473'352 + arange(hours)) * 3'600'000'000);
  interop::save_csv(path, {kept, {"temperature", "humidity", "sunshine"}, {}, {{"time", microseconds}}});
}

bool has_text(const interop::Schema& schema, const std::string& name) {
  return std::ranges::count(schema.text_columns(), name, &interop::Schema::Text::name) > 0;
}

// The groups of a later file are new, so their labels must not come from a schema.
interop::Schema without_text(const interop::Schema& schema, const std::string& name) {
  Table outline{{}, schema.columns(), {}};
  for (const auto& text : schema.text_columns()) {
    if (text.name != name) outline.text_columns.push_back({text.name, text.labels, {}});
  }
  return {outline, schema.options()};
}

interop::CsvOptions reading_options(const Settings& settings) {
  interop::CsvOptions csv = settings.csv;
  csv.categories = true;
  if (!settings.group.empty()) csv.text_columns.push_back(settings.group);
  command::apply_like(settings.model.empty() ? settings.like : settings.model, csv);
  if (csv.like && !settings.group.empty() && has_text(*csv.like, settings.group)) {
    if (!settings.model.empty()) throw Error("the model learnt " + settings.group + " as a category, not as a --group");
    csv.like = without_text(*csv.like, settings.group);
  }
  return csv;
}

// Whether each number is an f32, or has at most the seven digits that an f32 keeps.
bool fits_f32(const Masked& column) {
  const Masked size = abs(column);
  const Masked rounding = abs(cast(cast(size, DType::f32), DType::f64) - size);
  const Masked digits = size * pow(10.0, 6 - floor(log(size) / std::numbers::ln10));
  const Masked is_short = size < 1e7 && size > 1e-30 && abs(digits - round(digits)) < 1e-6;
  return all(is_short || !(rounding > 1e-12 * size)).fill(true).item<bool>();
}

// Fills in f32 would lose the last digits of a meter's reading, and those in f64 have more than most files want.
Table load_with_enough_digits(const Settings& settings, interop::CsvOptions& csv) {
  if (settings.has_dtype || (csv.like && csv.like->options().dtype == DType::f64))
    return interop::load_csv(settings.input, csv);
  csv.dtype = DType::f64;
  Table table = interop::load_csv(settings.input, csv);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!fits_f32(table.values(ellipsis, i))) return table;
  }
  csv.dtype = DType::f32;
  table.values = cast(table.values, DType::f32);
  return table;
}

// Names, notes and dates are text too, but no model could guess them.
bool is_category(const TextColumn& column) {
  const auto labels = std::ssize(column.labels);
  return labels > 0 && labels <= 100 &&
         labels <= std::max<std::int64_t>(count(column.codes).item<std::int64_t>() / 2, 2);
}

// Leaves in the table only the text columns that are to be filled.
nn::ImputerRows take_rows(Table& table, const Settings& settings, const std::optional<interop::Schema>& like) {
  nn::ImputerRows rows{.numbers = table.values};
  if (table.time_columns.size() > 1) throw Error("the rows can be ordered by one --time only");
  if (!table.time_columns.empty()) rows.times = table.time_columns[0].microseconds;
  if (!settings.group.empty()) rows.groups = table.column(settings.group);

  const auto is_wanted = [&](const TextColumn& column) {
    if (like && !settings.model.empty()) return has_text(*like, column.name);
    const bool is_left = !settings.csv.categories && std::ranges::count(settings.csv.text_columns, column.name) > 0;
    return !is_left && is_category(column);
  };
  std::erase_if(table.text_columns, [&](const TextColumn& column) {
    if (column.name == settings.group) return true;
    if (!is_wanted(column)) fmt::print("left as text: {:?}\n", column.name);
    return !is_wanted(column);
  });
  std::vector<Masked> codes;
  for (const TextColumn& column : table.text_columns) codes.push_back(column.codes);
  if (!codes.empty()) rows.categories = stack(codes, 1);
  if (codes.empty() && table.columns.empty())
    throw Error("there is nothing to fill: no column holds numbers, or a few labels that repeat");
  return rows;
}

void save_intervals(const std::string& path, const Table& table, const nn::Imputation& filled) {
  const Var places = nonzero(filled.numbers.valid() && !table.values.valid());
  const Var rows = places(ellipsis, 0);
  Table listed{stack({cast(rows + 1, table.values.dtype()), gather_nd(filled.numbers, places),
                      gather_nd(filled.low, places), gather_nd(filled.high, places)},
                     1),
               {"row", "value", "low", "high"},
               {{"column", table.columns, Masked(places(ellipsis, 1))}}};
  for (const auto& [name, times] : table.time_columns) listed.time_columns.push_back({"time", take(times, rows)});
  interop::save_csv(path, listed);
}

std::vector<std::string> column_names(const Table& table) {
  std::vector<std::string> names = table.columns;
  for (const TextColumn& column : table.text_columns) names.push_back(column.name);
  return names;
}

void print_report(const nn::ImputerReport& report, const std::vector<std::string>& names, bool is_saved) {
  if (report.cells == 0) return fmt::print("the table is too small to hold cells out, so gaps get typical values\n");
  fmt::print("errors on {} cells held out{}: numbers in standard deviations, categories as the share wrong\n",
             report.cells, is_saved ? " of the model's own table" : "");
  const auto print_row = [](std::string_view name, const nn::ImputerReport::Errors& errors, std::string_view note) {
    const auto figure = [](std::optional<double> error) { return error ? fmt::format("{:.3f}", *error) : "-"; };
    fmt::print("  {:<14}{:>8}{:>12}{}\n", name, figure(errors.numbers), figure(errors.categories), note);
  };
  fmt::print("  {:<14}{:>8}{:>12}\n", "method", "numbers", "categories");
  for (const auto& [method, errors] : report.tried) {
    std::vector<std::string> users;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (report.methods[i] == method) users.push_back(fmt::format("{:?}", names[i]));
    }
    const std::string list =
        users.size() > 4 ? fmt::format("{} columns", users.size()) : fmt::to_string(fmt::join(users, ", "));
    print_row(to_string(method), errors, users.empty() ? "" : "  used for " + list);
  }
  print_row("as used", report.chosen, "");
}

void impute(const Settings& settings) {
  const auto saved = settings.model.empty() ? std::nullopt : std::optional(nn::Imputer::load(settings.model));
  interop::CsvOptions csv = reading_options(settings);
  Table table = load_with_enough_digits(settings, csv);
  const nn::ImputerRows rows = take_rows(table, settings, csv.like);
  const std::vector<std::string> names = column_names(table);
  fmt::print("{} rows, {} numeric columns, {} missing cells\n", table.values.shape()[0], table.columns.size(),
             count_nonzero(!table.values.valid()));
  for (const TextColumn& column : table.text_columns) {
    fmt::print("category {:?}: {} labels, {} missing or new\n", column.name, column.labels.size(),
               count_nonzero(!column.codes.valid()));
  }
  std::fflush(stdout);

  const nn::Imputer imputer = saved ? *saved : nn::Imputer::fit(rows, settings.fit);
  if (!settings.save.empty()) {
    imputer.save(settings.save);
    interop::save_schema(settings.save, interop::Schema(table, csv));
  }
  const nn::Imputation filled = imputer(rows, settings.fill);
  Table whole = table;
  whole.values = filled.numbers;
  for (std::size_t i = 0; i < whole.text_columns.size(); ++i)
    whole.text_columns[i].codes = filled.categories(ellipsis, i);
  interop::fill_csv(settings.input, settings.output, whole, csv);
  if (!settings.intervals.empty()) save_intervals(settings.intervals, table, filled);
  if (table.values.size() > 0) chart::save_fills(settings.picture, table.columns, rows, filled, settings.fill.coverage);
  fmt::print("wrote {}{}\n", settings.output, table.values.size() > 0 ? " and " + settings.picture : "");

  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (all(filled.numbers.valid()(ellipsis, i)).item<bool>()) continue;
    fmt::print("left empty, as it had no values to learn from: {:?}\n", table.columns[i]);
  }
  print_report(imputer.report(), names, saved.has_value());
}

// Only the filled table may take the input's place.
void require_own_files(const Settings& settings) {
  const auto place = [](const std::string& file) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file));
  };
  std::vector<std::filesystem::path> taken;
  for (const std::string& file : {settings.input, settings.like, settings.model}) {
    if (!file.empty()) taken.push_back(place(file));
  }
  if (place(settings.output) == place(settings.input)) std::erase(taken, place(settings.input));
  for (const std::string& file : {settings.output, settings.save, settings.intervals, settings.picture}) {
    if (file.empty()) continue;
    if (std::ranges::count(taken, place(file)) > 0)
      throw Error(file + " is named for two things, and one would be lost");
    if (!std::filesystem::is_directory(place(file).parent_path())) throw Error(file + " is in no folder that exists");
    taken.push_back(place(file));
  }
}

void add_flags(CLI::App& app, Settings& settings) {
  app.add_option("FILE", settings.input, "A table. Without one, it makes up a table of weather readings");
  app.add_option("--output", settings.output, "Where to write the table; by default NAME.filled.csv, here");
  app.add_option("--group", settings.group, "A column whose values tell one series from another")->type_name("COLUMN");
  app.add_option("--intervals", settings.intervals, "Write a table of each filled number and its interval");
  app.add_option("--coverage", settings.fill.coverage, "The share of true values that the intervals should hold")
      ->check(CLI::Range(0.01, 0.99))
      ->capture_default_str();
  app.add_option("--picture", settings.picture, "Where to draw some fills; by default the output's name and .svg");
  CLI::Option* save = app.add_option("--save", settings.save, "Keep what was learnt, in one file");
  CLI::Option* steps =
      app.add_option("--steps", settings.fit.steps, "Steps of training; by default they follow the table's size")
          ->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.fit.seed, "Seeds the weights and the choice of held-out cells");
  CLI::Option* model = app.add_option("--model", settings.model, "Fill with what --save kept, and learn nothing");
  command::add_table_flags(app, settings.csv, settings.like);
  model->excludes(save, steps, app.get_option("--like"));
  app.get_option("--time")->description("The rows are a series, at the dates, times or seconds in this column");
  app.get_option("--dtype")->description("The type of the numbers; by default f32, unless they have more digits");
  app.get_option("--categories")
      ->description("Fill the --text-columns as categories too; by default they are left alone");
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Fills the gaps in a table, by the method that does best on cells that are held out.");
  try {
    Settings settings;
    add_flags(app, settings);
    CLI11_PARSE(app, argc, argv);

    const bool has_input = !settings.input.empty();
    if (settings.output.empty()) {
      settings.output = (has_input ? std::filesystem::path(settings.input).stem().string() : "weather") + ".filled.csv";
    }
    if (settings.picture.empty()) settings.picture = settings.output + ".svg";
    if (!has_input) {
      write_sample_table(settings.input = settings.output);
      settings.csv.times = {{"time"}};
    }
    require_own_files(settings);
    settings.has_dtype = app.count("--dtype") > 0;

    constexpr double day = 86'400e6;
    settings.fit.periods = {day, 7 * day, 365.2425 * day};
    if (isatty(STDERR_FILENO) != 0) {
      settings.fit.on_progress = [](double done) {
        fmt::print(stderr, "\rlearning: {:.0f}%{}", 100 * done, done < 1 ? "" : "\n");
      };
    }
    impute(settings);
  } catch (const std::exception& error) {
    const std::string flags = command::flags_named_in(error.what(), app);
    fmt::print(stderr, "impute_csv: {}\n{}", error.what(), flags.empty() ? "" : "On the command line:" + flags + "\n");
    return 1;
  }
}
