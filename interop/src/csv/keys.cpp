#include "interop/src/csv/keys.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "interop/src/csv/calendar.hpp"
#include "interop/src/csv/spelling.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {
namespace {

template <class Column> const Column* column_named(const std::vector<Column>& columns, const std::string& name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

// Makes the bits of doubles sort as their values do. It is its own inverse.
std::int64_t ordered_bits(std::int64_t bits) {
  return bits < 0 ? bits ^ std::numeric_limits<std::int64_t>::max() : bits;
}

Entries<std::int64_t> ranks_of_numbers(const Masked& column) {
  Entries<double> numbers(mask_nan(column));
  std::vector<std::int64_t> ranks(numbers.values.size());
  // Adding zero makes -0 and 0 one key.
  std::ranges::transform(numbers.values, ranks.begin(),
                         [](double number) { return ordered_bits(std::bit_cast<std::int64_t>(number + 0.0)); });
  return {std::move(ranks), std::move(numbers.valid)};
}

}  // namespace

Key::Key(const Table& table, const std::string& name)
    : name_(name),
      column_(table.column(name)),
      text_(column_named(table.text_columns, name)),
      time_(column_named(table.time_columns, name)),
      entries_(text_ != nullptr   ? checked_codes(*text_)
               : time_ != nullptr ? Entries<std::int64_t>(column_)
                                  : ranks_of_numbers(column_)) {}

std::string Key::label(std::int64_t row) const {
  if (text_ != nullptr) return text_->labels[rank(row)];
  if (time_ != nullptr) return time_text(rank(row));
  const auto number = std::bit_cast<double>(ordered_bits(rank(row)));
  return column_.dtype() == DType::f32 ? number_text(static_cast<float>(number)) : number_text(number);
}

std::strong_ordering compare_rows(std::span<const Key> keys, std::int64_t one, std::int64_t other) {
  for (const Key& key : keys) {
    if (key.rank(one) != key.rank(other)) return key.rank(one) <=> key.rank(other);
  }
  return std::strong_ordering::equal;
}

std::vector<std::int64_t> sorted_rows(std::span<const Key> keys, std::int64_t rows, bool skips_missing) {
  std::vector<std::int64_t> order;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto hidden = std::ranges::find_if(keys, [&](const Key& key) { return !key.is_valid(row); });
    if (hidden == keys.end()) {
      order.push_back(row);
    } else if (!skips_missing) {
      fail("{} is hidden in the row at index {}; set the option skip_missing_keys to leave out such rows",
           quote(hidden->name()), row);
    }
  }
  std::ranges::stable_sort(
      order, [&](std::int64_t one, std::int64_t other) { return std::is_lt(compare_rows(keys, one, other)); });
  return order;
}

void limit_padding(double count, std::int64_t bytes, const Limits& limits, std::string_view cause) {
  if (const double total = count * static_cast<double>(bytes); total > static_cast<double>(limits.max_implied_bytes)) {
    fail("{} would need {:.0f} bytes of hidden entries, over the limit of {}; raise Limits::max_implied_bytes", cause,
         total, limits.max_implied_bytes);
  }
}

}  // namespace lacuna::interop::csv
