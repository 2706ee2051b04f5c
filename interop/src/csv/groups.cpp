#include <algorithm>

#include "interop/src/csv/keys.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/interop/reshape.hpp"

namespace lacuna::interop {
namespace csv {
namespace {

// Null if the table has no times.
const TimeColumn* ordering_time(const Table& table, const std::string& name) {
  const std::vector<TimeColumn>& times = table.time_columns;
  if (name.empty()) {
    if (times.size() > 1) fail("the table has {} time columns; name one in the option time", times.size());
    return times.empty() ? nullptr : times.data();
  }
  const auto found = std::ranges::find(times, name, &TimeColumn::name);
  if (found == times.end()) fail("the table has no time column named {}; read it with the option times", quote(name));
  return &*found;
}

Groups grouped(const Table& table, const GroupOptions& options) {
  const std::int64_t rows = checked_rows(table);
  const TimeColumn* time = ordering_time(table, options.time);
  std::vector<Key> keys;
  if (!options.by.empty()) keys.emplace_back(table, options.by);
  if (time != nullptr) keys.emplace_back(table, time->name);
  const std::span<const Key> by(keys.data(), options.by.empty() ? 0 : 1);
  const std::vector<std::int64_t> order = sorted_rows(keys, rows, options.skip_missing_keys);
  if (order.empty()) fail("the table has no rows to group");

  Groups groups;
  std::vector<std::int64_t> lengths;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || std::is_neq(compare_rows(by, order[i - 1], order[i]))) {
      groups.labels.push_back(by.empty() ? "" : by[0].label(order[i]));
      lengths.push_back(0);
    }
    ++lengths.back();
  }
  const auto longest = std::ranges::max_element(lengths);
  const Shape shape{lengths.size(), *longest};
  // A step has a row and a time besides its values, and each has a byte of mask.
  const std::int64_t step_bytes =
      std::ssize(table.columns) * (size_of(table.values.dtype()) + 1) + 2 * (size_of(DType::i64) + 1);
  limit_padding(static_cast<double>(shape.size() - std::ssize(order)), step_bytes, options.limits,
                fmt::format("padding {} groups to the {} rows of {}", shape[0], shape[1],
                            quote(groups.labels[longest - lengths.begin()])));

  Entries<std::int64_t> sources(std::vector<std::int64_t>(shape.size()), std::vector<std::uint8_t>(shape.size()));
  auto next = order.begin();
  for (std::int64_t group = 0; group < shape[0]; next += lengths[group++]) {
    std::copy_n(next, lengths[group], sources.values.begin() + group * shape[1]);
    std::fill_n(sources.valid.begin() + group * shape[1], lengths[group], 1);
  }
  groups.rows = sources.masked(shape);
  groups.lengths = Tensor::from(lengths, {shape[0]});
  groups.values = take(table.values, groups.rows);
  groups.microseconds = time != nullptr
                            ? take(time->microseconds, groups.rows)
                            : Masked(Tensor::zeros(shape, DType::i64), Tensor::zeros(shape, DType::boolean));
  return groups;
}

}  // namespace
}  // namespace csv

Groups group_rows(const Table& table, const GroupOptions& options) {
  return detail::with_context([] { return "group_rows"; }, [&] { return csv::grouped(table, options); });
}

}  // namespace lacuna::interop
