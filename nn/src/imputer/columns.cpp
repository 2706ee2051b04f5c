#include "nn/src/imputer/columns.hpp"

#include <cmath>

#include "core/src/fail.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/segments.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/imputer/sheet.hpp"

namespace lacuna::detail::imputer {
namespace {

// Fewer values may be whole or positive by chance.
constexpr std::int64_t values_for_a_habit = 20;

Var always(const Masked& holds) { return all(holds, 0).fill(true); }

Masked is_rounded(const Masked& cells, const Var& per_unit) {
  return cast(round(cast(cells, DType::f64) * per_unit) / per_unit, cells.dtype()) == cells;
}

// Of one column. Its body is all but the least and the largest hundredth of its values, and at least one of each.
Var is_wild(const Masked& values) {
  constexpr double widths_of_the_body = 10;
  const auto known = count(values).item<std::int64_t>();
  if (known < values_for_a_habit) return zeros(values.shape(), DType::boolean);
  const Var sorted = sort(values, 0).zero_filled();
  const std::int64_t tail = std::max<std::int64_t>(known / 100, 1);
  const Var least = sorted(tail);
  const Var most = sorted(known - 1 - tail);
  const Var margin = widths_of_the_body * (most - least);
  return margin > 0 && (values < least - margin || values > most + margin).zero_filled();
}

Tensor channel_list(std::int64_t numbers, const std::vector<std::int64_t>& labels, bool of_labels) {
  std::int64_t channels = numbers;
  for (const std::int64_t count : labels) channels += std::clamp<std::int64_t>(count, 1, most_channels + 1);
  if (channels < 1) fail("the table has no columns");
  if (numbers < 0 || channels > most_channels) {
    fail("the numeric columns and the categories' labels are more than {} together; leave some columns out",
         most_channels);
  }
  std::vector<std::int64_t> list;
  for (std::int64_t column = 0; column < numbers; ++column) list.push_back(of_labels ? -1 : column);
  for (std::int64_t category = 0; category < std::ssize(labels); ++category) {
    if (labels[category] < 1) fail("a category has {} labels", labels[category]);
    for (std::int64_t label = 0; label < labels[category]; ++label)
      list.push_back(of_labels ? label : numbers + category);
  }
  return Tensor::from(list, {channels});
}

}  // namespace

Habits Habits::of(const Masked& cells) {
  const Var is_shown = count(cells, 0) >= values_for_a_habit;
  Var per_unit = zeros(cells.shape()[1], DType::f64);
  for (int decimals = cells.dtype() == DType::f64 ? 9 : 6; decimals >= 0; --decimals) {
    const Var finer = full_like(per_unit, std::pow(10, decimals));
    per_unit = where(is_shown && always(is_rounded(cells, finer)), finer, per_unit);
  }
  const Var least = min(cells, 0).zero_filled();
  const Var most = max(cells, 0).zero_filled();
  const Var is_bounded = least == most || (is_shown && always(cells == least || cells == most));
  // Values that stay far from zero, as a summer's temperatures do, have not shown that they stop there.
  const Var stops_at_zero = least >= 0 && least < stddev(cells, 0).zero_filled();
  const Var floor = where(is_shown && stops_at_zero, zeros_like(least), -HUGE_VAL);
  return {per_unit, cast(where(is_bounded, least, floor), DType::f64),
          cast(where(is_bounded, most, HUGE_VAL), DType::f64)};
}

Var Habits::broken_by(const Masked& cells) const {
  const Masked is_outside = cells < cast(low, cells.dtype()) || cells > cast(high, cells.dtype());
  return (is_outside || (per_unit > 0 && !is_rounded(cells, per_unit))).zero_filled();
}

Var Habits::imposed_on(const Var& values, Var (*whole)(const Var&)) const {
  // Adding zero turns -0 into 0.
  return clip(where(per_unit > 0, whole(values * per_unit) / per_unit, values), low, high) + 0.0;
}

Columns::Columns(const nn::Scope& scope, std::int64_t numbers, std::vector<std::int64_t> labels)
    : numbers_(numbers),
      labels_(std::move(labels)),
      column_of_channel_(channel_list(numbers, labels_, false)),
      label_of_channel_(channel_list(numbers, labels_, true)),
      centre_(scope.buffer("centre", Tensor::zeros({channels()}, DType::f64))),
      scale_(scope.buffer("scale", centre_.value())),
      learnt_(scope.buffer("learnt", Tensor::zeros({count()}, DType::boolean))),
      per_unit_(scope.buffer("per_unit", Tensor::zeros({count()}, DType::f64))),
      low_(scope.buffer("low", per_unit_.value())),
      high_(scope.buffer("high", per_unit_.value())) {}

Masked Columns::adapt(const Masked& cells) {
  std::vector<Var> tame;
  std::vector<Var> centres;
  std::vector<Var> scales;
  std::vector<Habits> habits;
  // A column at a time, since a sort and f64 take several times the table's memory.
  for (std::int64_t column = 0; column < count(); ++column) {
    const Masked own = cells(Slice{}, Slice{column, column + 1});
    habits.push_back(Habits::of(own));
    tame.push_back(column < numbers_ ? !is_wild(own) : own.valid());
    const Masked values = cast(mask(own, tame.back()), DType::f64);
    if (column < numbers_) {
      const Var spread = stddev(values, 0).zero_filled();
      centres.push_back(median(values, 0).zero_filled());
      scales.push_back(where(spread > 0, spread, 1));
    } else {
      const Masked codes = cast(flatten(values), DType::i64);
      const Var uses = segment_sum(ones(codes.shape(), DType::f64), codes, labels_[column - numbers_]).zero_filled();
      centres.push_back(uses / maximum(sum(uses), 1));
      scales.push_back(ones_like(uses));
    }
  }
  centre_.assign(concat(centres));
  scale_.assign(concat(scales));
  learnt_.assign(any(cells.valid(), 0));
  per_unit_.assign(joined(habits, &Habits::per_unit));
  low_.assign(joined(habits, &Habits::low));
  high_.assign(joined(habits, &Habits::high));
  return mask(cells, concat(tame, 1));
}

Masked Columns::familiar(const Masked& cells) const {
  const Var ends = concat({full(numbers_, HUGE_VAL), cast(Tensor::from(labels_, {labels_.size()}), DType::f32)});
  return mask(cells, learnt_ && cells.zero_filled() < cast(ends, cells.dtype()));
}

Masked Columns::spread_over_channels(const Masked& cells) const {
  Masked repeated = cast(take(cells, column_of_channel_, 1), DType::f64);
  if (labels_.empty()) return repeated;
  return where(label_of_channel_ < 0, repeated, cast(repeated == cast(label_of_channel_, DType::f64), DType::f64));
}

Masked Columns::encode(const Masked& cells) const {
  // A later file may hold a value that f32 cannot.
  constexpr double farthest = 1e15;
  return cast(clip((spread_over_channels(cells) - centre_) / scale_, -farthest, farthest), DType::f32);
}

Var Columns::decode(const Var& channels) const {
  std::vector<std::int64_t> widths{numbers_};
  widths.insert(widths.end(), labels_.begin(), labels_.end());
  std::vector<Var> parts = split(cast(channels, DType::f64) * scale_ + centre_, widths, 1);
  for (Var& part : std::span(parts).subspan(1)) part = cast(argmax(part, 1, {.keep_dims = true}), DType::f64);
  return concat(parts, 1);
}

}  // namespace lacuna::detail::imputer
