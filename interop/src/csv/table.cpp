#include "interop/src/csv/table.hpp"

#include <algorithm>

#include "autodiff/src/ops/masks.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

void require_codes(const TextColumn& column) {
  if (!has_codes(column)) fail("{} is text; set the option categories to read it as codes", quote(column.name));
}

}  // namespace

bool has_codes(const TextColumn& column) { return detail::raw_values(column.codes).has_value(); }

std::int64_t checked_rows(const Table& table) {
  if (!detail::raw_values(table.values).has_value()) fail("the table has no values; they may be [rows, 0]");
  const Shape& shape = table.values.shape();
  if (!is_floating(table.values.dtype()) || table.values.rank() != 2 || shape[1] != std::ssize(table.columns)) {
    fail("the table's values are {}{}, but must be floating-point [rows, {}] to suit its columns", table.values.dtype(),
         shape, table.columns.size());
  }
  const auto check = [&](const std::string& name, const Masked& x) {
    if (!detail::raw_values(x).has_value()) fail("the column {} holds nothing", quote(name));
    if (is_floating(x.dtype()) || x.shape() != Shape{shape[0]})
      fail("the column {} is {}{}, but must be i64[{}]", quote(name), x.dtype(), x.shape(), shape[0]);
  };
  for (const TextColumn& column : table.text_columns) {
    if (has_codes(column)) check(column.name, column.codes);
  }
  for (const TimeColumn& column : table.time_columns) check(column.name, column.microseconds);
  return shape[0];
}

Entries<std::int64_t> checked_codes(const TextColumn& column) {
  require_codes(column);
  Entries<std::int64_t> codes(column.codes);
  for (std::size_t row = 0; row < codes.values.size(); ++row) {
    if (const std::int64_t code = codes.values[row];
        codes.valid[row] && (code < 0 || code >= std::ssize(column.labels)))
      fail("{} has the code {} at index {}, but {} labels", quote(column.name), code, row, column.labels.size());
  }
  return codes;
}

}  // namespace csv

Masked Table::column(std::string_view name) const {
  const auto matches = std::ranges::count(columns, name) + std::ranges::count(text_columns, name, &TextColumn::name) +
                       std::ranges::count(time_columns, name, &TimeColumn::name);
  if (matches != 1) fail("column: the table has {} columns named {}", matches, quote(name));
  if (const auto numeric = std::ranges::find(columns, name); numeric != columns.end()) {
    return values(Slice{}, numeric - columns.begin());
  }
  if (const auto time = std::ranges::find(time_columns, name, &TimeColumn::name); time != time_columns.end()) {
    return time->microseconds;
  }
  const TextColumn& text = *std::ranges::find(text_columns, name, &TextColumn::name);
  detail::with_context([] { return "column"; }, [&] { csv::require_codes(text); });
  return text.codes;
}

}  // namespace lacuna::interop
