#include "nn/src/imputer/surroundings.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/series.hpp"

namespace lacuna::detail::imputer {
namespace {

Masked within_series(const Masked& rows, const Var& series) {
  return mask(rows, (take(series, rows) == unsqueeze(series, 1)).zero_filled());
}

}  // namespace

Surroundings::Surroundings(const Masked& channels, const Sheet& sheet, const Var& step) {
  const auto neighbour = [&](const Masked& nearest, std::int64_t shift) -> Neighbour {
    const Masked rows = within_series(pad_hidden(nearest, {{shift, -shift}, {0, 0}}), sheet.series);
    const Masked distance = abs(take(sheet.times, rows) - unsqueeze(sheet.times, 1)) / step;
    // The bounds are for rows of one time, and for f32.
    return {take_along_axis(channels, rows, 0), cast(clip(distance, 1e-6, 1e9), DType::f32)};
  };
  const Masked own_rows(broadcast_to(unsqueeze(arange(sheet.rows()), 1), channels.shape()), channels.valid());
  before = neighbour(fill_forward(own_rows, 0, {.limit = neighbour_reach - 1}), 1);
  after = neighbour(fill_backward(own_rows, 0, {.limit = neighbour_reach - 1}), -1);
  const Masked share = before.distance / (before.distance + after.distance);
  line = (before.value + share * (after.value - before.value)).fill(before.value).fill(after.value);
}

Masked rows_around(const Var& series, std::int64_t distance) {
  const Var rows = unsqueeze(arange(series.size()), 1) + arange(-1, 2) * distance;
  return within_series(Masked(rows, rows >= 0 && rows < series.size()), series);
}

}  // namespace lacuna::detail::imputer
