#include "ops/src/gather/repeats.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "ops/src/reduce/running_sums.hpp"

namespace lacuna::kernels {
namespace {

std::span<const std::int64_t> rows_of_batch(const RowMap& map, std::int64_t batch) {
  return {map.rows.data() + batch * map.count, static_cast<std::size_t>(map.count)};
}

// Sets at least the entries of `by_row` that `rows` name.
template <class T> void reset(T* by_row, std::int64_t height, std::span<const std::int64_t> rows, T value) {
  if (height * static_cast<std::int64_t>(sizeof(T)) <= 16 * std::ssize(rows))
    return void(std::fill_n(by_row, height, value));
  for (const std::int64_t row : rows) {
    if (row != RowMap::nowhere) by_row[row] = value;
  }
}

}  // namespace

bool has_crowded_row(const RowMap& map) {
  // A count that reaches the limit sets a bit of its own in `seen`, and after that it may wrap.
  static_assert(longest_f32_run < 256 && std::has_single_bit(std::uint64_t{longest_f32_run}));
  if (map.count < longest_f32_run) return false;
  const detail::Scratch<std::uint8_t> counts(map.height);
  std::uint8_t* const uses = counts.data();
  std::uint8_t seen = 0;
  for (std::int64_t batch = 0; batch < map.batches && seen < longest_f32_run; ++batch) {
    const std::span rows = rows_of_batch(map, batch);
    reset<std::uint8_t>(uses, map.height, rows, 0);
#pragma GCC unroll 4
    for (const std::int64_t row : rows) {
      if (row >= 0) seen |= ++uses[row];
    }
  }
  return seen >= longest_f32_run;
}

DistinctRows distinct_rows(const RowMap& map) {
  using Rows = detail::Scratch<std::int64_t>;
  const std::int64_t most = std::min(map.count, map.height);
  DistinctRows distinct{{map.batches, map.repeats, map.count, most, map.width, Rows(map.batches * map.count)},
                        {map.batches, map.repeats, most, map.height, map.width, Rows(map.batches * most)}};
  std::fill_n(distinct.in_table.rows.data(), map.batches * most, RowMap::nowhere);
  const Rows slots(map.height);
  std::int64_t* listed = distinct.from_list.rows.data();
  for (std::int64_t batch = 0; batch < map.batches; ++batch) {
    const std::span rows = rows_of_batch(map, batch);
    reset(slots.data(), map.height, rows, RowMap::nowhere);
    std::int64_t used = 0;
    for (const std::int64_t row : rows) {
      if (row != RowMap::nowhere && slots[row] == RowMap::nowhere) {
        distinct.in_table.rows[batch * most + used] = row;
        slots[row] = used++;
      }
      *listed++ = row == RowMap::nowhere ? row : slots[row];
    }
  }
  return distinct;
}

}  // namespace lacuna::kernels
