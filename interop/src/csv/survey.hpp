#pragma once

#include <set>

#include "interop/src/csv/booleans.hpp"
#include "interop/src/csv/header.hpp"

namespace lacuna::interop::csv {

/// A `TimeColumnOptions` with its columns' positions in the file.
struct TimePlace {
  std::size_t column;
  std::optional<std::size_t> clock;
  std::string format;
};

/// What a first pass over the whole file settles, so that a second can write straight into tensors of the right size.
struct Survey {
  /// Its dialect ends at the last row of data.
  Header header;
  std::int64_t rows = 0;
  char decimal = '.';
  /// Positions in the file. A column that has neither a name nor data is in neither list. With a schema, they
  /// are its columns in its order, and then any further text columns that the options list.
  std::vector<std::size_t> numeric_columns;
  std::vector<std::size_t> text_columns;
  std::vector<TimePlace> time_columns;
  /// The columns of their dates and clocks.
  std::set<std::size_t> time_parts;
  /// For each numeric column, its words if it holds booleans.
  std::vector<std::optional<BooleanWords>> booleans;
  bool keeps_empty_rows = false;
  std::vector<CsvWarning> warnings;

  bool is_row(const Records& record) const {
    return !record.is_empty() || (keeps_empty_rows && record.line() >= header.dialect.first_line &&
                                  record.line() <= header.dialect.last_line);
  }
};

/// Throws for whatever is malformed or can be read in two ways.
Survey survey_file(const std::filesystem::path& path, const CsvOptions& options);

}  // namespace lacuna::interop::csv
