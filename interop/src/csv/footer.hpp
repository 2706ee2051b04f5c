#pragma once

#include <optional>

#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/records.hpp"

namespace lacuna::interop::csv {

struct Position {
  std::int64_t line;
  std::size_t column;
};

/// Finds the rows at the end of a table that may not be data: totals, and then notes that an empty row sets apart.
class Footer {
 public:
  /// Takes each record that is not empty, in order.
  void add(const Records& record, const CellReader& reader, bool follows_empty_row);

  /// Where each part starts, if the records so far end in it.
  const std::optional<Position>& totals() const { return totals_; }
  const std::optional<Position>& notes() const { return notes_; }

 private:
  std::optional<Position> totals_;
  std::optional<Position> notes_;
  int rows_from_totals_ = 0;
  bool has_rows_ = false;
  bool has_labels_ = false;
};

}  // namespace lacuna::interop::csv
