#include "nn/src/imputer/practice.hpp"

#include <cmath>

#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::detail::imputer {
namespace {

// A longer gap is copied in pieces, or a few of them would be all that is held out.
constexpr std::int64_t longest_copied_gap = 48;
// Of the cells in a batch. More would leave the network less to go on than it will have.
constexpr double copied_share = 0.15;

}  // namespace

Practice::Practice(const Sheet& sheet, bool is_series, std::uint64_t seed)
    : random_(seed),
      valid_(sheet.cells.valid().value().contiguous()),
      rows_(sheet.rows()),
      columns_(sheet.cells.shape()[1]),
      is_series_(is_series),
      gap_share_(1 - mean(valid_, all_axes, {.dtype = DType::f32}).item()) {}

std::int64_t Practice::log_uniform(double low, double high) {
  return std::llround(low * std::pow(high / low, uniform()));
}

void Practice::hide_points(Stretch stretch, double share) {
  for (bool& cell : std::span(stretch.cells, stretch.length * columns_)) cell = uniform() < share || cell;
}

// A few columns fail, each for a while, and now and then all together.
void Practice::hide_runs(Stretch stretch) {
  const bool together = uniform() < 0.05;
  std::int64_t first = 0;
  std::int64_t length = 0;
  for (std::int64_t column = 0; column < columns_; ++column) {
    if (!together && uniform() > 0.4) continue;
    if (!together || column == 0) {
      length = together ? log_uniform(1, static_cast<double>(stretch.length) / 2)
                        : 1 + below(std::min<std::int64_t>(stretch.length, 32));
      first = below(stretch.length - length + 1);
    }
    for (std::int64_t row = first; row < first + length; ++row) stretch.cells[row * columns_ + column] = true;
  }
}

// From another place in the table. Gaps that start together are copied together or not at all.
void Practice::copy_gaps(Stretch stretch, double share) {
  const std::int64_t offset = below(rows_);
  std::vector<std::int64_t> ages(columns_);
  std::vector<std::uint8_t> is_copied(columns_);
  for (std::int64_t row = 0; row < stretch.length; ++row) {
    const bool copies_new_gaps = uniform() * gap_share_ < share;
    const bool* model = valid_.data<bool>() + (offset + row) % rows_ * columns_;
    for (std::int64_t column = 0; column < columns_; ++column) {
      if (model[column]) {
        ages[column] = 0;
        continue;
      }
      if (ages[column]++ % longest_copied_gap == 0) is_copied[column] = static_cast<std::uint8_t>(copies_new_gaps);
      if (is_copied[column] != 0) stretch.cells[row * columns_ + column] = true;
    }
  }
}

Var Practice::cells_to_hold_out(double share) {
  Tensor held = Tensor::zeros(valid_.shape(), DType::boolean);
  const Stretch whole{held.mutable_ref().data<bool>(), rows_};
  if (is_series_) copy_gaps(whole, share);
  // A gap that is copied onto another holds nothing out.
  const double copied = mean(held && valid_, all_axes, {.dtype = DType::f32}).item() / std::max(1 - gap_share_, 1e-9);
  hide_points({held.mutable_ref().data<bool>(), rows_}, std::max(share - copied, 0.0));
  return held;
}

Practice::Batch Practice::next_batch(std::int64_t size) {
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> stretches;
  Tensor hidden = Tensor::zeros({size, columns_}, DType::boolean);
  bool* cells = hidden.mutable_ref().data<bool>();
  for (std::int64_t taken = 0; taken < size; taken = std::ssize(rows)) {
    const std::int64_t length = is_series_ ? std::min({log_uniform(6, 128), rows_, size - taken}) : 1;
    const std::int64_t first = below(rows_ - length + 1);
    for (std::int64_t row = first; row < first + length; ++row) rows.push_back(row);
    stretches.resize(rows.size(), taken);

    const Stretch stretch{cells + taken * columns_, length};
    hide_points(stretch, (is_series_ ? 0.1 : 0.3) * uniform());
    // A table with few gaps lends them several times over.
    for (int copy = 0; copy < 8 && copy * gap_share_ < copied_share; ++copy)
      copy_gaps(stretch, copied_share - copy * gap_share_);
    if (uniform() < (is_series_ ? 0.6 : 0.05)) hide_runs(stretch);
  }
  return {Tensor::from(rows, {size}), Tensor::from(stretches, {size}), hidden};
}

}  // namespace lacuna::detail::imputer
