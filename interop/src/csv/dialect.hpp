#pragma once

#include <cstdint>
#include <limits>

namespace lacuna::interop::csv {

/// How a file is cut into cells.
struct Dialect {
  char separator = ',';
  char quote = '"';
  /// Any run of spaces and tabs separates cells, so a gap has to be written out.
  bool is_aligned = false;
  /// Both kinds of quote serve, a backslash escapes within them, and % starts a comment.
  bool is_arff = false;
  /// Lines outside these may hold anything, and each gives a record with no cells.
  std::int64_t first_line = 1;
  std::int64_t last_line = std::numeric_limits<std::int64_t>::max();

  bool is_csv() const { return !is_aligned && !is_arff; }

  Dialect from_line(std::int64_t line) const {
    Dialect rest = *this;
    rest.first_line = line;
    return rest;
  }
};

}  // namespace lacuna::interop::csv
