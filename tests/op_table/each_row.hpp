#pragma once

#include <doctest/doctest.h>

#include <cstdlib>

#include "tests/op_table/row.hpp"

namespace lacuna::op_table {

/// LACUNA_ROWS=conv limits the tests to the rows whose name contains "conv".
inline std::string_view row_filter() {
  const char* filter = std::getenv("LACUNA_ROWS");
  return filter != nullptr ? filter : "";
}

/// Runs a check on each row, and reports each row that fails it.
inline void check_each(const std::vector<Row>& rows, const std::function<void(const Row&)>& check) {
  for (const Row& row : rows) {
    if (row.name.find(row_filter()) == std::string::npos) continue;
    INFO("row: ", row.name);
    CHECK_NOTHROW(check(row));
  }
}

}  // namespace lacuna::op_table
