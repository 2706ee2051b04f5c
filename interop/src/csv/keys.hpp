#pragma once

#include <compare>
#include <span>

#include "interop/src/csv/table.hpp"

// Putting a table's rows in the order of some of its columns.
namespace lacuna::interop::csv {

/// A column of any kind, as something to sort by.
class Key {
 public:
  Key(const Table& table, const std::string& name);

  const std::string& name() const { return name_; }
  /// Each is null unless the column is of that kind.
  const TextColumn* text_column() const { return text_; }
  const TimeColumn* time_column() const { return time_; }

  bool is_valid(std::int64_t row) const { return entries_.valid[row] != 0; }
  /// In the order of the values. For text it is the code.
  std::int64_t rank(std::int64_t row) const { return entries_.values[row]; }
  std::string label(std::int64_t row) const;

 private:
  std::string name_;
  Masked column_;
  const TextColumn* text_;
  const TimeColumn* time_;
  Entries<std::int64_t> entries_;
};

std::strong_ordering compare_rows(std::span<const Key> keys, std::int64_t one, std::int64_t other);

/// The rows in the order of the keys, and else in their own. One with a hidden key is left out, or is an error.
std::vector<std::int64_t> sorted_rows(std::span<const Key> keys, std::int64_t rows, bool skips_missing);

/// Throws if `count` entries of `bytes` each, which the table does not hold, are over the limit.
void limit_padding(double count, std::int64_t bytes, const Limits& limits, std::string_view cause);

}  // namespace lacuna::interop::csv
