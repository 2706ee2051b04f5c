#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/nn/standardizer.hpp"

namespace lacuna::nn {

/// Samples in memory: columns, such as inputs and labels, whose first axis counts the samples. A batch is a small one.
/// Copies share the elements.
class Dataset {
 public:
  /// Each column is a Tensor, a Var or a Masked.
  template <Value... Columns>
  explicit Dataset(const Columns&... columns) : Dataset(std::vector<Masked>{detail::as<Masked>(columns)...}) {}
  /// From a list of columns.
  explicit Dataset(std::vector<Masked> columns);

  /// The number of samples.
  std::int64_t size() const { return columns_.front().shape()[0]; }
  /// Every column, in order.
  const std::vector<Masked>& columns() const { return columns_; }
  /// Any column, with its mask if it has one.
  const Masked& masked(int column) const;
  /// A column that has no mask.
  Var plain(int column) const;

  /// A view of a run of samples.
  Dataset slice(const Slice& samples) const;
  /// A copy of the samples at the integer `positions` [count].
  Dataset take(const Var& positions) const;
  /// `share` of the samples, chosen at random, and the rest.
  std::pair<Dataset, Dataset> split(double share, std::uint64_t seed = 0) const;

 private:
  std::vector<Masked> columns_;
};

/// The positions of up to 32 columns of a Dataset. Unlike a vector, it leaves the options that hold it plain values.
class ColumnList {
 public:
  constexpr ColumnList() = default;
  /// Such as `{0, 2}`.
  ColumnList(std::initializer_list<int> columns) : ColumnList(std::span(columns.begin(), columns.size())) {}
  /// From a vector or an array.
  ColumnList(const std::vector<int>& columns) : ColumnList(std::span(columns)) {}
  explicit ColumnList(std::span<const int> columns);

  /// In the order given.
  std::span<const int> positions() const { return {columns_.data(), count_}; }

 private:
  std::array<int, 32> columns_ = {};
  std::size_t count_ = 0;
};

/// How a Dataset is cut into batches.
struct BatchOptions {
  /// The samples in a batch, over all ranks.
  std::int64_t size = 32;
  /// Take the samples in a new random order in each pass.
  bool shuffle = true;
  /// With the number of the pass, it fixes the order.
  std::uint64_t seed = 0;
  /// Leave out a last batch that would be short.
  bool drop_last = false;
  /// The columns that are padded sequences [samples, steps, ...]. A batch cuts them to one of a few lengths that holds
  /// its valid steps, those of one extent alike. Shuffled batches hold samples whose first such column is of like
  /// length.
  ColumnList sequences = {};
};

/// One pass over a Dataset: `for (const nn::Dataset& batch : nn::Batches(data, {.size = 64}, epoch))`.
class Batches {
 public:
  /// For a range-based `for`.
  class Iterator {
   public:
    /// The batch.
    Dataset operator*() const { return (*batches_)[index_]; }
    /// Goes on to the next.
    Iterator& operator++() { return ++index_, *this; }
    bool operator==(const Iterator&) const = default;

   private:
    friend class Batches;
    Iterator(const Batches* batches, std::int64_t index) : batches_(batches), index_(index) {}

    const Batches* batches_;
    std::int64_t index_;
  };

  /// The pass with this number, from 0.
  explicit Batches(Dataset data, const BatchOptions& options = {}, std::int64_t pass = 0);

  /// The number of batches.
  std::int64_t count() const { return count_; }
  /// The batch with this number, from 0.
  Dataset operator[](std::int64_t index) const { return shard(index, 0, 1); }
  /// One of `parts` runs that hold each sample of a batch once. Their sizes differ by one at most, and may be 0.
  Dataset shard(std::int64_t index, int part, int parts) const;

  /// The batches in order.
  Iterator begin() const { return {this, 0}; }
  /// Past the last batch.
  Iterator end() const { return {this, count_}; }

 private:
  Dataset data_;
  std::int64_t size_;
  std::int64_t count_;
  Var order_;  // It has no value if the samples are not shuffled.
  std::vector<int> sequences_;
  std::vector<std::vector<std::int64_t>> lengths_;  // By entry of `sequences_`, and then by sample.
};

/// Options for `pad_sequences`.
struct PadOptions {
  /// The number of steps, to which a longer sequence is cut. If absent, that of the longest.
  std::optional<std::int64_t> length = std::nullopt;
  /// Without a `length`, round the longest up to one of a few lengths, so that a compiled step needs few plans.
  bool round_up = false;
};

/// Sequences [steps, ...] of unequal lengths as one Masked [sequences, length, ...] that is hidden past each one's end.
/// Gaps within a Masked sequence stay hidden.
Masked pad_sequences(const std::vector<Masked>& sequences, PadOptions options = {});

/// The same for sequences with no gaps.
template <Plain X> Masked pad_sequences(const std::vector<X>& sequences, PadOptions options = {}) {
  std::vector<Masked> whole;
  whole.reserve(sequences.size());
  for (const X& sequence : sequences) whole.emplace_back(sequence);
  return pad_sequences(whole, options);
}

}  // namespace lacuna::nn
