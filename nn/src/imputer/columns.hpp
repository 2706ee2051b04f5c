#pragma once

#include "lacuna/nn/store.hpp"

namespace lacuna::detail::imputer {

inline constexpr std::int64_t most_channels = 4096;

/// What a column's values keep to, and so its fills should: their decimals, their sign, and being one of two. Each
/// member is f64 [columns].
struct Habits {
  /// Of cells [rows, columns].
  static Habits of(const Masked& cells);
  /// Booleans in the cells' shape.
  Var broken_by(const Masked& cells) const;

  /// f64 values [rows, columns], within the bounds, and rounded by `whole`.
  Var imposed_on(const Var& values, Var (*whole)(const Var&)) const;

  Var per_unit;  ///< Such as 100 for two decimals, or 0 for no rounding.
  Var low;
  Var high;
};

/// Between cells and *channels*, on which every method works: one for each number, in standard deviations from its
/// median, and one for each label, which is 0 or 1 less that label's frequency. So zeros are the typical row.
class Columns {
 public:
  Columns(const nn::Scope& scope, std::int64_t numbers, std::vector<std::int64_t> labels);

  /// Gives the cells to learn from. They lack wild numbers, one of which would leave the rest of its column no spread.
  Masked adapt(const Masked& cells);

  std::int64_t numbers() const { return numbers_; }
  /// How many each category has.
  const std::vector<std::int64_t>& labels() const { return labels_; }
  std::int64_t count() const { return numbers_ + std::ssize(labels_); }
  std::int64_t channels() const { return column_of_channel_.size(); }

  /// Booleans [columns]: those that had values.
  Var learnt() const { return learnt_; }
  /// f64 [columns]: the standard deviation, or 1.
  Var scale() const { return Var(scale_)(Slice{0, count()}); }
  Habits habits() const { return {per_unit_, low_, high_}; }

  /// The cells without those of which nothing was learnt: an empty column's, or a new label.
  Masked familiar(const Masked& cells) const;
  /// f32 [rows, channels].
  Masked encode(const Masked& cells) const;
  /// f64 [rows, columns], with each category's likeliest label.
  Var decode(const Var& channels) const;

 private:
  Masked spread_over_channels(const Masked& cells) const;

  std::int64_t numbers_;
  std::vector<std::int64_t> labels_;
  Tensor column_of_channel_;
  Tensor label_of_channel_;  // -1 for a number.
  State centre_;
  State scale_;
  State learnt_;
  State per_unit_;
  State low_;
  State high_;
};

/// A method's answer. Both are f32 [rows, channels], and mean something only in the gaps.
struct Guess {
  Var value;
  Var log_spread;  ///< Of the distance within which nine in ten true values lie.
};

}  // namespace lacuna::detail::imputer
