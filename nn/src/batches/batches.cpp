#include "lacuna/nn/batches.hpp"

#include <algorithm>

#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/random.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/detail/columns.hpp"
#include "nn/src/batches/buckets.hpp"
#include "nn/src/batches/shares.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

// Applies a choice of samples to each column. A mask stays at its own small shape.
template <class Choose> Dataset choose_samples(const std::vector<Masked>& columns, const Choose& choose) {
  std::vector<Masked> chosen;
  chosen.reserve(columns.size());
  for (const Masked& column : columns) {
    Var mask = detail::small_mask(column);
    if (mask.has_value() && mask.shape()[0] == column.shape()[0]) mask = choose(mask);
    chosen.push_back(
        detail::MaskedAccess::make(choose(detail::raw_values(column)), mask, detail::MaskedAccess::names(column)));
  }
  return Dataset(std::move(chosen));
}

// Checkpoints hold a position in these orders, so they never change.
Var random_order(std::int64_t count, std::uint64_t seed, std::string_view purpose) {
  Rng rng = Rng(seed).derive(purpose);
  return permutation(rng, count);
}

}  // namespace

Dataset::Dataset(std::vector<Masked> columns) : columns_(std::move(columns)) {
  if (columns_.empty()) detail::fail("Dataset: it needs at least one column");
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Shape& shape = columns_[i].shape();
    if (shape.rank() == 0) detail::fail("Dataset: column {} is a scalar, and needs a first axis of samples", i);
    if (shape[0] != size()) {
      detail::fail("Dataset: column {} is {} and column 0 is {}, but the first axis counts the samples in both", i,
                   shape, columns_.front().shape());
    }
  }
}

const Masked& Dataset::masked(int column) const {
  if (column < 0 || column >= std::ssize(columns_)) {
    detail::fail("Dataset: there is no column {} among {}", column, columns_.size());
  }
  return columns_[column];
}

Var Dataset::plain(int column) const {
  if (detail::has_mask(masked(column))) {
    detail::fail("Dataset: column {} has a mask, which a Var would lose; take it as a Masked", column);
  }
  return detail::raw_values(masked(column));
}

Dataset Dataset::slice(const Slice& samples) const {
  return choose_samples(columns_, [&](const Var& x) { return x(samples); });
}

Dataset Dataset::take(const Var& positions) const {
  if (positions.rank() != 1) detail::fail("Dataset: positions must be a list, not {}", positions.shape());
  return choose_samples(columns_, [&](const Var& x) { return lacuna::take(x, positions); });
}

std::pair<Dataset, Dataset> Dataset::split(double share, std::uint64_t seed) const {
  detail::require_share("Dataset: the share of a split", share);
  const Var order = random_order(size(), seed, "split");
  const std::int64_t cut = std::llround(share * static_cast<double>(size()));
  return {take(order(Slice{0, cut})), take(order(Slice{cut}))};
}

ColumnList::ColumnList(std::span<const int> columns) : count_(columns.size()) {
  if (count_ > columns_.size()) detail::fail("a ColumnList holds {} columns at most, not {}", columns_.size(), count_);
  std::ranges::copy(columns, columns_.begin());
}

Batches::Batches(Dataset data, const BatchOptions& options, std::int64_t pass)
    : data_(std::move(data)),
      size_(options.size),
      sequences_(options.sequences.positions().begin(), options.sequences.positions().end()),
      lengths_(detail::bucket_lengths(data_, sequences_)) {
  detail::require_positive("Batches: size", size_);
  count_ = data_.size() / size_ + (!options.drop_last && data_.size() % size_ != 0 ? 1 : 0);
  if (!options.shuffle) return;
  order_ = random_order(data_.size(), options.seed, fmt::format("pass {}", pass));
  if (sequences_.empty()) return;
  const Var batch_order = random_order(data_.size() / size_, options.seed, fmt::format("buckets {}", pass));
  order_ = detail::bucketed_order(order_, lengths_.front(), batch_order, size_);
}

Dataset Batches::shard(std::int64_t index, int part, int parts) const {
  if (index < 0 || index >= count_) detail::fail("Batches: there is no batch {} among {}", index, count_);
  if (part < 0 || part >= parts) detail::fail("Batches: there is no shard {} among {}", part, parts);
  const std::int64_t first = index * size_;
  const std::int64_t end = first + std::min(size_, data_.size() - first);
  const Slice samples = detail::share_of(first, end, part, parts);
  const auto choose = [&](const Dataset& data) {
    return order_.has_value() ? data.take(order_(samples)) : data.slice(samples);
  };
  if (sequences_.empty()) return choose(data_);

  // The whole batch decides, so that the length does not depend on the number of shards.
  const auto batch =
      (order_.has_value() ? order_(Slice{first, end}) : arange(end - first) + first).value().to_vector<std::int64_t>();
  std::vector<Masked> columns = data_.columns();
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    std::int64_t length = 0;
    for (const std::int64_t sample : batch) length = std::max(length, lengths_[i][sample]);
    columns[sequences_[i]] = detail::first_steps(columns[sequences_[i]], length);
  }
  return choose(Dataset(std::move(columns)));
}

Masked pad_sequences(const std::vector<Masked>& sequences, PadOptions options) {
  if (sequences.empty()) detail::fail("pad_sequences: there are no sequences");
  std::vector<std::int64_t> lengths;
  lengths.reserve(sequences.size());
  for (const Masked& sequence : sequences) {
    if (sequence.rank() == 0) detail::fail("pad_sequences: sequence {} is a scalar, with no steps", lengths.size());
    lengths.push_back(sequence.shape()[0]);
  }
  const std::int64_t longest = std::ranges::max(lengths);
  const std::int64_t length = options.length.value_or(options.round_up ? detail::bucket_length(longest) : longest);
  detail::require_not_negative("pad_sequences: length", length);

  // Each step is read from the sequences laid end to end, by an index that is hidden past the end.
  const Masked joined = detail::with_context("pad_sequences", [&] { return concat(sequences); });
  const Var counts = Tensor::from(lengths, {lengths.size()});
  const Var starts = cumsum(counts, 0) - counts;
  return take(joined, Masked(unsqueeze(starts, 1) + arange(length), sequence_mask(counts, length)));
}

}  // namespace lacuna::nn

void lacuna::detail::require_columns(std::string_view role, const nn::Dataset& batch, int count) {
  if (std::ssize(batch.columns()) == count) return;
  fail("{} takes {} columns, but the data has {}", role, count, batch.columns().size());
}
