#pragma once

#include "examples/pictures/chart.hpp"

namespace chart {

/// The i64 positions of some rows in order of time, all of one series, in which gaps and values are well mixed.
inline lacuna::Var telling_rows(const lacuna::nn::ImputerRows& rows) {
  using namespace lacuna;
  const Masked& numbers = rows.numbers->masked();
  Var order = rows.times ? argsort(rows.times->masked().fill(std::numeric_limits<std::int64_t>::max()))
                         : arange(numbers.shape()[0]);
  if (rows.groups) order = take(order, argsort(take(rows.groups->masked(), order).fill(-1)));

  const std::int64_t length = std::min<std::int64_t>(order.size(), 168);
  const Var stretches = windows(order, length, {.step = (length + 1) / 2});
  const Var share = mean(take(numbers.valid(), stretches), 1, {.dtype = DType::f32});
  Var chosen = stretches(argmax(sum(sqrt(share * (1 - share)), 1), 0).item<std::int64_t>());
  if (!rows.groups) return chosen;
  const Var groups = take(rows.groups->masked().fill(-1), chosen);
  return masked_select(chosen, groups == groups(length / 2));
}

/// Draws up to six numeric columns that have fills among those rows.
inline void save_fills(const std::string& file, const std::vector<std::string>& columns,
                       const lacuna::nn::ImputerRows& rows, const lacuna::nn::Imputation& filled, double coverage) {
  using namespace lacuna;
  using enum Mark::Kind;
  const Var shown = telling_rows(rows);
  const Var x = arange(shown.size());
  const bool is_series = rows.times || rows.groups;
  std::vector<Panel> panels;
  for (std::int64_t column = 0; column < std::ssize(columns) && panels.size() < 6; ++column) {
    const auto part = [&](const Masked& cells) { return take(cells(ellipsis, column), shown); };
    const Masked given = part(rows.numbers->masked());
    const Masked fills = mask(part(filled.numbers), !given.valid());
    if (count(fills).item() == 0) continue;
    Panel panel{columns[column], {{bars, "#fbd9b5", x, part(filled.low), part(filled.high)}}};
    if (is_series) panel.marks.push_back({line, "#a9b1bc", x, part(filled.numbers)});
    panel.marks.push_back({dots, "#28476b", x, given});
    panel.marks.push_back({dots, "#e8590c", x, fills});
    panels.push_back(panel);
  }
  save(file,
       fmt::format("Blue: given. Orange: filled, with {:g}% intervals. {} rows from row {}{}.", 100 * coverage,
                   shown.size(), shown(0).item<std::int64_t>() + 1, is_series ? ", in order of time" : ""),
       panels);
}

}  // namespace chart
