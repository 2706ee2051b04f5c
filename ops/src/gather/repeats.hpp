#pragma once

#include "ops/src/gather/row_map.hpp"

// Rows that a map names many times. Both functions take time by the number of indices, however tall the table is.
namespace lacuna::kernels {

/// Whether some row is named so often that adding its terms one by one would drift in f32.
bool has_crowded_row(const RowMap& map);

/// A map in two steps, through a short table that has each of the named rows once.
struct DistinctRows {
  RowMap from_list;  ///< The list's rows, in the short table.
  RowMap in_table;   ///< The short table's rows, in the whole one.
};

DistinctRows distinct_rows(const RowMap& map);

}  // namespace lacuna::kernels
