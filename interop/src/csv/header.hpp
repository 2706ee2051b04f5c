#pragma once

#include "interop/src/csv/records.hpp"
#include "lacuna/interop/csv.hpp"

namespace lacuna::interop::csv {

/// What the top of a file shows.
struct Header {
  /// Its lines are those that may hold data.
  Dialect dialect;
  /// The header's cells, up to the last that is filled.
  std::vector<std::string> names;
  /// The number of cells in a row.
  std::size_t width = 0;
  /// Data beyond this many cells has no cell of the header above it.
  std::size_t max_width = std::numeric_limits<std::size_t>::max();
  /// Whether each column is text, if the file declares that.
  std::vector<bool> declared_text;
  std::vector<CsvWarning> warnings;

  bool is_named(std::size_t column) const { return column < names.size() && !names[column].empty(); }
  /// The header's name for a column, or such as "column 3".
  std::string name(std::size_t column) const;
  /// Such as `line 7, column 3 ("age")`.
  std::string place(std::int64_t line, std::size_t column) const;
};

/// Finds the separator, passes over any title, and reads the names.
Header read_header(const std::filesystem::path& path, const CsvOptions& options);

}  // namespace lacuna::interop::csv
