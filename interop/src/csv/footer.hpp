#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>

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
  struct Label {
    std::string_view word;
    Position position;
  };

  /// Takes each record that is not empty, in order.
  void add(const Records& record, const CellReader& reader, bool follows_empty_row);

  /// Where each part starts, if the records so far end in it.
  std::optional<Position> totals() const;
  const std::optional<Position>& notes() const { return notes_; }

 private:
  std::optional<Position> notes_;
  std::size_t rows_ = 0;
  std::deque<std::pair<std::size_t, Label>> last_labels_;  // By row, from 1: those near enough to the end to be totals.
  bool has_labels_above_ = false;
  std::map<std::string_view, std::int64_t> uses_;
};

}  // namespace lacuna::interop::csv
