#include "interop/src/csv/header.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <span>

#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {
namespace {

// A sample ends at this many records, or sooner if they are long.
constexpr std::size_t sample_records = 200;
constexpr std::size_t fewest_sample_records = 8;
constexpr std::size_t sample_bytes = 1 << 20;

// What is kept of a record that is not empty.
struct Outline {
  std::int64_t line = 0;
  std::size_t cells = 0;
  std::size_t filled = 0;
  std::size_t numbers = 0;
  char first_character = 0;  // Zero if the first cell is empty.
};

// The top of the file, as one separator cuts it.
struct Sample {
  char separator;
  std::vector<Outline> records;
  std::exception_ptr error;  // What ended it early, which matters only if the separator is the right one.
};

Sample take_sample(const std::filesystem::path& path, const Dialect& dialect, const CsvOptions& options) {
  const CellReader reader(options);
  Sample sample{dialect.separator, {}, nullptr};
  Records record(path, dialect, options.limits);
  try {
    for (std::size_t bytes = 0;
         sample.records.size() < (bytes < sample_bytes ? sample_records : fewest_sample_records) && record.next();) {
      if (record.is_empty()) continue;
      Outline outline{
          .line = record.line(), .cells = record.size(), .first_character = record[0].empty() ? '\0' : record[0][0]};
      for (std::size_t column = 0; column < record.size(); ++column) {
        outline.filled += record[column].empty() ? 0 : 1;
        outline.numbers += is_number(reader.form_of(record[column])) ? 1 : 0;
      }
      sample.records.push_back(outline);
      bytes += record.raw().size();
    }
  } catch (const Error&) {
    sample.error = std::current_exception();
  }
  return sample;
}

// The commonest number of cells. Of equally common ones it is the first to be reached.
std::size_t usual_width(std::span<const Outline> records) {
  std::map<std::size_t, int> counts;
  std::size_t usual = 0;
  for (const Outline& record : records) {
    if (const int count = ++counts[record.cells]; count > counts[usual]) usual = record.cells;
  }
  return usual;
}

// The records from the first that has several cells.
std::span<const Outline> divided_part(const Sample& sample) {
  return {std::ranges::find_if(sample.records, [](const Outline& record) { return record.cells > 1; }),
          sample.records.end()};
}

// How well a separator suits a file: the records that it cuts to one width, then the share of numbers among their
// cells.
std::pair<int, double> merit(const Sample& sample) {
  const std::size_t width = usual_width(divided_part(sample));
  int records = 0;
  std::size_t numbers = 0;
  for (const Outline& record : sample.records) {
    if (record.cells != width) continue;
    ++records;
    numbers += record.numbers;
  }
  if (width <= 1) return {0, 0};
  return {records, static_cast<double>(numbers) / static_cast<double>(records * width)};
}

Sample sample_with_best_separator(const std::filesystem::path& path, Dialect dialect, const CsvOptions& options) {
  std::vector<Sample> samples;
  for (const char separator : {',', ';', '\t'}) {
    dialect.separator = separator;
    samples.push_back(take_sample(path, dialect, options));
  }
  std::ranges::stable_sort(samples, std::greater{}, merit);
  if (merit(samples[0]).first > 0 && merit(samples[0]) == merit(samples[1])) {
    fail("line {}: the cells may be separated by {} or by {}; set the option separator", samples[0].records[0].line,
         quote({&samples[0].separator, 1}), quote({&samples[1].separator, 1}));
  }
  return samples[0];
}

// Excel reads a first line such as "sep=;" as an instruction.
std::optional<char> declared_separator(const std::filesystem::path& path, const Limits& limits) {
  Records record(path, {.last_line = 0}, limits);
  record.next();
  const std::string_view line = record.raw().substr(0, record.raw().find_first_of("\r\n"));
  return line.size() == 5 && line.starts_with("sep=") ? std::optional(line.back()) : std::nullopt;
}

// The first record that is not a title or a note, which fill at most half as many cells as a full row does.
std::int64_t find_header_line(const Sample& sample) {
  const std::size_t width = usual_width(divided_part(sample));
  std::size_t full = 0;
  for (const Outline& record : sample.records) {
    if (record.cells == width) full = std::max(full, record.filled);
  }
  const auto is_title = [&](const Outline& record) {
    // As pandas saves one column beside its index.
    if (record.cells == 2 && width == 2 && record.first_character == 0) return false;
    return record.first_character == '#' ? record.filled < full : record.filled * 2 <= full;
  };
  const Outline& header = *std::ranges::find_if_not(sample.records, is_title);
  if (header.numbers > 0) {
    const bool may_be_decimal_commas = sample.separator == ',' && width == 2 && sample.records[0].cells == 1;
    fail(
        "line {0} should name the columns, but holds numbers; set the option header_line to {0} if they are names, or "
        "to 0 if there are none{1}",
        header.line,
        may_be_decimal_commas ? ", or set separator to \";\" if this is one column with decimal commas" : "");
  }
  return header.line;
}

void read_names(const std::filesystem::path& path, std::int64_t line, const Limits& limits, Header& header) {
  Records record(path, {header.dialect.separator, line, line}, limits);
  while (record.next() && record.line() < line) continue;
  if (record.is_empty()) fail("the option header_line is {}, but nothing is on that line", line);
  for (std::size_t column = 0; column < record.size(); ++column) header.names.emplace_back(record[column]);
  while (header.names.back().empty()) header.names.pop_back();
  header.max_width = record.size();
  record.next();
  header.dialect.first_line = record.line();
}

void check(const CsvOptions& options) {
  if (!is_floating(options.dtype)) fail("the option dtype is {}, but must be f32 or f64", options.dtype);
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("the option decimal is {}, but must be a point or a comma", quote({&*options.decimal, 1}));
  }
  if (const char separator = options.separator.value_or(',');
      separator == '"' || separator == '\n' || separator == '\r') {
    fail("the option separator cannot be a quote or a line end");
  }
  if (options.header_line.value_or(0) < 0 || options.first_line.value_or(1) < 1 || options.last_line.value_or(1) < 1) {
    fail("the options header_line, first_line and last_line count lines from 1");
  }
}

}  // namespace

std::string Header::name(std::size_t column) const {
  return is_named(column) ? names[column] : fmt::format("column {}", column + 1);
}

std::string Header::place(std::int64_t line, std::size_t column) const {
  return fmt::format("line {}, column {}{}", line, column + 1,
                     is_named(column) ? " (" + quote(names[column]) + ")" : "");
}

Header read_header(const std::filesystem::path& path, const CsvOptions& options) {
  check(options);
  const std::optional<char> declared = declared_separator(path, options.limits);
  const std::optional<char> separator = options.separator ? options.separator : declared;
  const bool has_names = options.header_line != 0;

  Header header;
  Dialect& dialect = header.dialect;
  dialect.separator = separator.value_or(',');
  dialect.first_line = (has_names ? options.header_line : options.first_line).value_or(declared ? 2 : 1);
  dialect.last_line = options.last_line.value_or(dialect.last_line);
  const Sample sample =
      separator ? take_sample(path, dialect, options) : sample_with_best_separator(path, dialect, options);
  if (sample.error) std::rethrow_exception(sample.error);
  if (sample.records.empty()) fail("the file is empty from line {} on", dialect.first_line);
  dialect.separator = sample.separator;

  if (has_names)
    read_names(path, options.header_line ? *options.header_line : find_header_line(sample), options.limits, header);
  if (options.first_line.value_or(dialect.first_line) < dialect.first_line) {
    fail("the option first_line is {}, but the header ends on line {}", *options.first_line, dialect.first_line - 1);
  }
  dialect.first_line = options.first_line.value_or(dialect.first_line);

  // Rows may all have more or fewer empty cells at their ends than the header has. The header wins a tie.
  std::vector<Outline> rows = take_sample(path, dialect, options).records;
  if (has_names && std::ranges::count(rows, header.max_width, &Outline::cells) * 2 >= std::ssize(rows)) {
    header.width = header.max_width;
  } else {
    header.width = std::max(usual_width(rows), header.names.size());
  }
  return header;
}

}  // namespace lacuna::interop::csv
