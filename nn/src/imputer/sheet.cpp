#include "nn/src/imputer/sheet.hpp"

#include <limits>
#include "core/src/fail.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/series.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail::imputer {
namespace {

enum class Holds : std::uint8_t { reals, integers, either };

Masked checked_part(std::string_view name, const Masked& part, std::int64_t rows, int rank, Holds holds) {
  if (part.rank() != rank || part.shape()[0] != rows) {
    fail("the {} are {}, not [{}{}]", name, part.shape(), rows, rank == 2 ? ", columns" : "");
  }
  if (holds != Holds::either && is_floating(part.dtype()) != (holds == Holds::reals)) {
    fail("the {} are {}, not {}; use cast", name, part.dtype(), holds == Holds::reals ? "f32 or f64" : "integers");
  }
  // Without its axis names, which the other parts do not share.
  return {detach(part.zero_filled()), part.valid()};
}

Masked finite(const Masked& x) { return mask(x, is_finite(x).zero_filled()); }

}  // namespace

Given::Given(const nn::ImputerRows& rows) : has_times(rows.times.has_value()), has_groups(rows.groups.has_value()) {
  if (!rows.numbers && !rows.categories) fail("there are neither numbers nor categories");
  const Shape& shape = (rows.numbers ? rows.numbers->masked() : rows.categories->masked()).shape();
  const std::int64_t count = shape.rank() > 0 ? shape[0] : 1;
  const auto part = [&](std::string_view name, const std::optional<MaybeMasked>& x, const Var& absent, Holds holds) {
    return x ? checked_part(name, x->masked(), count, absent.rank(), holds) : Masked(absent);
  };
  numbers = part("numbers", rows.numbers, zeros({count, 0}), Holds::reals);
  categories = cast(part("categories", rows.categories, zeros({count, 0}, DType::i64), Holds::integers), DType::i64);
  times = finite(cast(part("times", rows.times, arange(count), Holds::either), DType::f64));
  groups = cast(part("groups", rows.groups, has_times ? zeros(count, DType::i64) : arange(count), Holds::integers),
                DType::i64);
  if (any(categories < 0).zero_filled().item<bool>()) {
    fail("a category has the code {}; hide a cell that has no label", min(categories).item<std::int64_t>());
  }
}

Sheet Sheet::at(const Var& positions) const {
  return {take(cells, positions), take(series, positions), take(times, positions), take(intervals, positions)};
}

Var order_in_time(const Given& given) {
  const Masked groups = mask(given.groups, given.times.valid());
  const Var by_time = argsort(given.times.zero_filled());
  // Rows that belong nowhere go last, so that they cut no series in two.
  return take(by_time, argsort(take(groups, by_time).fill(std::numeric_limits<std::int64_t>::max())));
}

Sheet sheet_of(const Given& given, const Var& order) {
  const Masked cells = concat({finite(given.numbers), cast(given.categories, given.numbers.dtype())}, 1);
  const Masked times = given.has_times ? take(given.times, order) : given.times;
  const Masked groups = mask(take(given.groups, order), times.valid());
  const auto since_the_row_before = [](const Masked& x) { return diff(pad_hidden(x, {{1, 0}}), 0); };
  const Var goes_on = (since_the_row_before(groups) == 0).zero_filled();
  return {take(cells, order), cumsum(!goes_on, 0, {.dtype = DType::i64}), times.zero_filled(),
          mask(since_the_row_before(times), goes_on).zero_filled()};
}

Sheet sample_of(const Sheet& sheet, std::int64_t rows, std::int64_t run) {
  if (sheet.rows() <= rows) return sheet;
  const std::int64_t runs = rows / run;
  const Var numbers = unsqueeze(arange(runs), 1);
  Sheet sample = sheet.at(flatten(floor_div(numbers * (sheet.rows() - run), runs) + arange(run)));
  sample.series = flatten(reshape(sample.series, {runs, run}) * runs + numbers);
  return sample;
}

}  // namespace lacuna::detail::imputer
