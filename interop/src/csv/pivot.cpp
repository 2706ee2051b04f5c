
#include <algorithm>
#include <map>

#include "interop/src/csv/keys.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/interop/reshape.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

// The columns that the variable's values become.
struct WideColumns {
  std::vector<std::string> names;
  std::map<std::int64_t, std::int64_t> by_rank;
};

// Every label has a column, even one that no row has, so tables that are read by one schema come out alike.
WideColumns wide_columns(const Key& variable, std::span<const std::int64_t> rows) {
  WideColumns columns;
  if (const TextColumn* text = variable.text_column()) {
    columns.names = text->labels;
    for (std::int64_t code = 0; code < std::ssize(text->labels); ++code) columns.by_rank[code] = code;
    return columns;
  }
  for (const std::int64_t row : rows) columns.by_rank[variable.rank(row)] = row;
  for (auto& [rank, place] : columns.by_rank) {
    columns.names.push_back(variable.label(place));
    place = std::ssize(columns.names) - 1;
  }
  return columns;
}

// Nothing if all the rows' values are hidden.
std::optional<double> combined(const Entries<double>& values, std::span<const std::int64_t> rows, Duplicates rule) {
  double result = 0;
  double count = 0;
  for (const std::int64_t row : rows) {
    if (!values.valid[row]) continue;
    const double value = values.values[row];
    if (count++ == 0 || rule == Duplicates::last) {
      result = value;
    } else if (rule == Duplicates::sum || rule == Duplicates::mean) {
      result += value;
    } else if (rule != Duplicates::first) {
      result = rule == Duplicates::min ? std::min(result, value) : std::max(result, value);
    }
  }
  if (count == 0) return std::nullopt;
  return rule == Duplicates::mean ? result / count : result;
}

[[noreturn]] void refuse_duplicates(std::span<const Key> keys, std::span<const std::int64_t> rows) {
  std::string shared;
  for (const Key& key : keys)
    shared += fmt::format("{}{} {}", shared.empty() ? "" : ", ", key.name(), quote(key.label(rows[0])));
  fail("the rows at indices {} and {} both have {}; set the option duplicates to combine them", rows[0], rows[1],
       shared);
}

// The variable comes last.
std::vector<Key> pivot_keys(const Table& table, const PivotOptions& options) {
  if (options.keys.empty())
    fail("the option keys is empty; list the columns that name a row, such as an id and a time");
  std::vector<std::string> names = options.keys;
  names.push_back(options.variable);
  std::vector<Key> keys;
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1 || name == options.value)
      fail("{} is named twice among the keys, the variable and the value", quote(name));
    keys.emplace_back(table, name);
  }
  return keys;
}

Table pivoted(const Table& table, const PivotOptions& options) {
  const std::int64_t long_rows = checked_rows(table);
  const std::vector<Key> all_keys = pivot_keys(table, options);
  const std::span keys = std::span(all_keys).first(options.keys.size());
  if (std::ranges::count(table.columns, options.value) == 0)
    fail("the table has no numeric column named {} to take values from", quote(options.value));
  const Entries<double> values(table.column(options.value));

  const std::vector<std::int64_t> order = sorted_rows(all_keys, long_rows, options.skip_missing_keys);
  const WideColumns columns = wide_columns(all_keys.back(), order);
  std::vector<std::int64_t> firsts;  // A row of the long table for each of the wide one.
  for (const std::int64_t row : order) {
    if (firsts.empty() || std::is_neq(compare_rows(keys, firsts.back(), row))) firsts.push_back(row);
  }
  const Shape shape{firsts.size(), columns.names.size()};
  limit_padding(static_cast<double>(shape.size() - std::ssize(order)), size_of(table.values.dtype()) + 1,
                options.limits, fmt::format("{} rows of {} variables", shape[0], shape[1]));

  Entries<double> cells(std::vector<double>(shape.size()), std::vector<std::uint8_t>(shape.size()));
  std::int64_t wide_row = 0;
  for (auto begin = order.begin(), end = begin; begin != order.end(); begin = end) {
    end = std::find_if(begin, order.end(),
                       [&](std::int64_t row) { return std::is_neq(compare_rows(all_keys, *begin, row)); });
    if (end - begin > 1 && options.duplicates == Duplicates::error) refuse_duplicates(all_keys, {begin, end});
    if (std::is_neq(compare_rows(keys, firsts[wide_row], *begin))) ++wide_row;
    const std::int64_t at = wide_row * shape[1] + columns.by_rank.at(all_keys.back().rank(*begin));
    const std::optional<double> value = combined(values, {begin, end}, options.duplicates);
    cells.values[at] = value.value_or(0);
    cells.valid[at] = value ? 1 : 0;
  }

  Table wide;
  std::vector<Masked> numbers;
  const Var sources(Tensor::from(firsts, {shape[0]}));
  for (const Key& key : keys) {
    if (std::ranges::count(columns.names, key.name()) > 0)
      fail("{} is both a key and a variable; rename one of them", quote(key.name()));
    const Masked column = take(detach(table.column(key.name())), sources);
    if (key.text_column() != nullptr) {
      wide.text_columns.push_back({key.name(), key.text_column()->labels, column});
    } else if (key.time_column() != nullptr) {
      wide.time_columns.push_back({key.name(), column});
    } else {
      wide.columns.push_back(key.name());
      numbers.push_back(reshape(column, {shape[0], 1}));
    }
  }
  numbers.push_back(cast(cells.masked(shape), table.values.dtype()));
  wide.values = concat(numbers, 1);
  wide.columns.insert(wide.columns.end(), columns.names.begin(), columns.names.end());
  return wide;
}

}  // namespace
}  // namespace csv

Table pivot(const Table& table, const PivotOptions& options) {
  return detail::with_context([] { return "pivot"; }, [&] { return csv::pivoted(table, options); });
}

}  // namespace lacuna::interop
