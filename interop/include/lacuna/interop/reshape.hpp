#pragma once

#include <string>
#include <vector>

#include "lacuna/interop/csv.hpp"

/// @file
/// Tables in other shapes. A text column that these name must have been read with `categories`.
namespace lacuna::interop {

/// What `pivot` does with rows of the same keys and variable. All but `error` pass over hidden values.
enum class Duplicates : std::uint8_t { error, first, last, mean, sum, min, max };

/// Options for `pivot`.
struct PivotOptions {
  /// The columns that together name a row of the result, such as an id and a time.
  std::vector<std::string> keys = {};
  /// The column that says what each row measures.
  std::string variable = "variable";
  /// The numeric column of the measurements.
  std::string value = "value";
  /// What becomes of rows with the same keys and variable.
  Duplicates duplicates = Duplicates::error;
  /// Leaves out the rows whose key or variable is hidden, which are otherwise an error.
  bool skip_missing_keys = false;
  /// `max_implied_bytes` bounds the cells that no row fills.
  Limits limits = {};
};

/// A long table as a wide one: a row for each distinct set of keys, in their sorted order, and a numeric column for
/// each label or number of the variable. The keys keep their kinds, and numeric ones come first. Other columns are left
/// out.
Table pivot(const Table& table, const PivotOptions& options);

/// Options for `group_rows`.
struct GroupOptions {
  /// The column whose values name the groups. Empty, all rows are one group.
  std::string by = {};
  /// The time column that orders a group's rows. Empty, it is the table's only one. Ties keep the table's order.
  std::string time = {};
  /// Leaves out the rows whose group or time is hidden, which are otherwise an error.
  bool skip_missing_keys = false;
  /// `max_implied_bytes` bounds the padding.
  Limits limits = {};
};

/// Groups of a table's rows, padded at their ends with hidden steps to the length of the longest.
struct Groups {
  /// [groups, steps, numeric columns].
  Masked values;
  /// What names each group, in the sorted order of `GroupOptions::by`.
  std::vector<std::string> labels;
  /// i64 [groups], the steps before the padding.
  Tensor lengths;
  /// i64 [groups, steps]. All are hidden if the table has no times.
  Masked microseconds;
  /// i64 [groups, steps], each step's row of the table. `take(table.column(name), rows)` groups any other column.
  Masked rows;
};

/// A table's rows as a batch of sequences: one for each group, in the order of time.
Groups group_rows(const Table& table, const GroupOptions& options = {});

}  // namespace lacuna::interop
