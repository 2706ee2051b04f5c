#include "interop/src/csv/header.hpp"

#include <algorithm>

#include "interop/src/csv/arff.hpp"
#include "interop/src/csv/names.hpp"
#include "interop/src/csv/separator.hpp"

namespace lacuna::interop::csv {
namespace {

// Excel reads a first line such as "sep=;" as an instruction.
std::optional<char> declared_separator(const std::filesystem::path& path, const Limits& limits) {
  Records record(path, {.last_line = 0}, limits);
  record.next();
  const std::string_view line = without_line_end(record.raw());
  return line.size() == 5 && line.starts_with("sep=") ? std::optional(line.back()) : std::nullopt;
}

// The first record that is not a title or a note, which fill at most half as many cells as a full row does.
std::int64_t find_header_line(const std::filesystem::path& path, const Sample& sample, const CsvOptions& options) {
  const std::size_t width = sample.width();
  std::size_t full = 0;
  for (const Outline& record : sample.records) {
    if (record.cells == width) full = std::max(full, record.filled);
  }
  const auto is_title = [&](const Outline& record) {
    // Spaces cut a title into any number of cells.
    if (sample.dialect.is_aligned && width > 1) return record.cells != width;
    // As pandas saves one column beside its index.
    if (record.cells == 2 && width == 2 && record.first_character == 0) return false;
    return record.first_character == '#' ? record.filled < full : record.filled * 2 <= full;
  };
  const Outline& header = *std::ranges::find_if_not(sample.records, is_title);
  // The rows of a tall header can be as sparse as titles.
  for (const Outline& above : std::span(sample.records.data(), &header)) {
    if (options.first_line || above.filled < 2 || above.cells != width || &header - &above > most_header_rows) continue;
    if (starts_tall_header(path, sample.dialect, above.line, options)) return above.line;
  }
  if (header.numbers > 0) {
    const bool may_be_decimal_commas = sample.dialect.separator == ',' && width == 2 && sample.records[0].cells == 1;
    if (sample.dialect.is_aligned && &header != sample.records.data()) {
      fail(
          "line {0} has {1} cells between its spaces, but the line above does not have {1} names; quote names that "
          "hold "
          "spaces, or set the option header_line to 0 and first_line to {0}",
          header.line, width);
    }
    fail(
        "line {0} should name the columns, but holds numbers; set the option header_line to {0} if they are names, or "
        "to 0 if there are none{1}",
        header.line,
        may_be_decimal_commas ? ", or set separator to \";\" if this is one column with decimal commas" : "");
  }
  return header.line;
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
  if (const char mark = options.quote.value_or('"'); (mark != '"' && mark != '\'') || mark == options.separator) {
    fail("the option quote is {}, but must be a double or a single quote, and not the separator", quote({&mark, 1}));
  }
  if (options.header_rows && (options.header_rows < 1 || options.header_line == 0)) {
    fail("the option header_rows counts from 1, and needs a header; for none, set only header_line, to 0");
  }
  if (options.header_line.value_or(0) < 0 || options.first_line.value_or(1) < 1 || options.last_line.value_or(1) < 1) {
    fail("the options header_line, first_line and last_line count lines from 1");
  }
}

void keep_to_stated_lines(const CsvOptions& options, Dialect& dialect) {
  if (options.first_line.value_or(dialect.first_line) < dialect.first_line) {
    fail("the option first_line is {}, but the header ends on line {}", *options.first_line, dialect.first_line - 1);
  }
  dialect.first_line = options.first_line.value_or(dialect.first_line);
  dialect.last_line = options.last_line.value_or(dialect.last_line);
}

Header read_plain_header(const std::filesystem::path& path, const CsvOptions& options) {
  const std::optional<char> declared = declared_separator(path, options.limits);
  const bool has_names = options.header_line != 0;

  Header header;
  Dialect& dialect = header.dialect;
  dialect.first_line = (has_names ? options.header_line : options.first_line).value_or(declared ? 2 : 1);
  dialect.last_line = options.last_line.value_or(dialect.last_line);
  const Sample sample =
      sample_in_best_dialect(path, dialect, options.separator ? options.separator : declared, options);
  if (sample.error) std::rethrow_exception(sample.error);
  if (sample.records.empty()) fail("the file is empty from line {} on", dialect.first_line);
  dialect = sample.dialect;

  if (has_names) {
    read_names(path, options.header_line ? *options.header_line : find_header_line(path, sample, options), options,
               header);
  } else if (dialect.is_aligned && !options.first_line) {
    // As NumPy and gnuplot write them, comments are all that comes before the numbers.
    const auto first =
        std::ranges::find_if(sample.records, [](const Outline& row) { return row.first_character != '#'; });
    if (first != sample.records.end() && first->numbers > 0) dialect.first_line = first->line;
  }
  keep_to_stated_lines(options, dialect);

  // Rows may all have more or fewer empty cells at their ends than the header has. The header wins a tie.
  const std::vector<Outline> rows = take_sample(path, dialect, options).records;
  if (has_names && std::ranges::count(rows, header.max_width, &Outline::cells) * 2 >= std::ssize(rows)) {
    header.width = header.max_width;
  } else {
    header.width = std::max(usual_width(rows), header.names.size());
  }
  return header;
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
  std::optional<Header> header = read_arff_header(path, options);
  if (!header) return read_plain_header(path, options);
  keep_to_stated_lines(options, header->dialect);
  return std::move(*header);
}

}  // namespace lacuna::interop::csv
