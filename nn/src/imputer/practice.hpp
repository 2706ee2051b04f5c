#pragma once

#include <random>

#include "nn/src/imputer/sheet.hpp"

namespace lacuna::detail::imputer {

/// Hides cells on purpose, in part as the table's own gaps lie, so that what is practised and scored is like the job.
class Practice {
 public:
  Practice(const Sheet& sheet, bool is_series, std::uint64_t seed);

  /// Booleans in the cells' shape, true for about that share of them.
  Var cells_to_hold_out(double share);

  struct Batch {
    Var rows;       ///< i64 [size]: stretches of a series, or rows at random.
    Var stretches;  ///< i64 [size], which differs from one stretch to the next.
    Var hidden;     ///< Booleans [size, columns].
  };
  Batch next_batch(std::int64_t size);

 private:
  /// Rows of booleans that are being written.
  struct Stretch {
    bool* cells;
    std::int64_t length;
  };

  // The standard's distributions differ between its libraries.
  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }
  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(uniform() * static_cast<double>(end)); }
  std::int64_t log_uniform(double low, double high);

  void hide_points(Stretch stretch, double share);
  void hide_runs(Stretch stretch);
  void copy_gaps(Stretch stretch, double share);

  std::mt19937_64 random_;
  Tensor valid_;
  std::int64_t rows_;
  std::int64_t columns_;
  bool is_series_;
  double gap_share_;
};

}  // namespace lacuna::detail::imputer
