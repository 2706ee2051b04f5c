#include <algorithm>
#include <functional>

#include "core/src/dispatch.hpp"
#include "interop/src/csv/calendar.hpp"
#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/spelling.hpp"
#include "interop/src/csv/table.hpp"
#include "interop/src/csv/text_file.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

struct SavedColumn {
  std::string name;
  /// Empty if the row's entry is hidden.
  std::function<std::string(std::size_t row)> cell;
};

// Whatever a reader might take for a separator or a quote is quoted.
std::string saved_text(std::string_view text) {
  const std::string cell = escaped(text);
  return cell.find_first_of(",;| \t\"'\r\n") == std::string::npos ? cell : quoted_cell(cell, {});
}

SavedColumn saved_column(const TimeColumn& column) {
  Entries<std::int64_t> times(column.microseconds);
  Precision precision = Precision::days;
  for (const std::int64_t time : times.values) precision = std::max(precision, precision_of(time));
  return {column.name, [times = std::move(times), precision](std::size_t row) {
            return times.valid[row] ? time_text(times.values[row], precision) : "";
          }};
}

SavedColumn saved_column(const TextColumn& column) {
  std::vector<std::string> cells(column.labels.size());
  std::ranges::transform(column.labels, cells.begin(), saved_text);
  return {column.name, [codes = checked_codes(column), cells = std::move(cells)](std::size_t row) {
            return codes.valid[row] ? cells[codes.values[row]] : "";
          }};
}

template <class T> SavedColumn saved_numbers(const std::string& name, const Masked& column, const Dialect& dialect) {
  return {name, [numbers = Entries<T>(column), dialect](std::size_t row) {
            if (!numbers.valid[row]) return std::string();
            std::string text = number_text(numbers.values[row]);
            // Between commas, a point is never in doubt.
            return dialect.separator == ',' ? text : number_cell(std::move(text), '.', dialect);
          }};
}

std::vector<SavedColumn> saved_columns(const Table& table, const Dialect& dialect) {
  std::vector<SavedColumn> columns;
  for (const TimeColumn& column : table.time_columns) columns.push_back(saved_column(column));
  for (const TextColumn& column : table.text_columns) columns.push_back(saved_column(column));
  detail::dispatch_floating(table.values.dtype(), [&]<class T>() {
    for (std::size_t i = 0; i < table.columns.size(); ++i)
      columns.push_back(saved_numbers<T>(table.columns[i], table.values(Slice{}, i), dialect));
  });
  return columns;
}

void write_table(const std::filesystem::path& path, const Table& table) {
  const bool is_compressed = equals_in_any_case(path.extension().string(), ".gz");
  const std::filesystem::path kind = (is_compressed ? path.stem() : path).extension();
  const Dialect dialect{.separator = equals_in_any_case(kind.string(), ".tsv") ? '\t' : ','};
  const std::int64_t rows = checked_rows(table);
  const std::vector<SavedColumn> columns = saved_columns(table, dialect);
  if (columns.empty()) fail("the table has no columns");

  TextWriter file(path, {.is_compressed = is_compressed});
  std::string line;
  const auto write_line = [&](const auto& cell_of) {
    line.clear();
    for (const SavedColumn& column : columns) line.append(cell_of(column)).push_back(dialect.separator);
    line.back() = '\n';
    // Readers skip a row that has nothing in it.
    if (line.size() == columns.size()) line.insert(0, "NA");
    file.write(line);
  };
  write_line([](const SavedColumn& column) { return saved_text(column.name); });
  for (std::int64_t row = 0; row < rows; ++row) write_line([&](const SavedColumn& column) { return column.cell(row); });
  file.commit();
}

}  // namespace
}  // namespace csv

void save_csv(const std::filesystem::path& path, const Table& table) {
  with_path("saving", path, [&] { csv::write_table(path, table); });
}

}  // namespace lacuna::interop
