#pragma once

#include "nn/src/imputer/sheet.hpp"

namespace lacuna::detail::imputer {

/// How many rows away a value may be and still be a neighbour.
inline constexpr std::int64_t neighbour_reach = 500;

/// What lies before and after each cell in its own series, leaving the cell itself out. All are [rows, channels].
struct Surroundings {
  /// `step` is the usual interval between rows.
  Surroundings(const Masked& channels, const Sheet& sheet, const Var& step);

  struct Neighbour {
    Masked value;
    Masked distance;  ///< In usual steps.
  };
  Neighbour before;
  Neighbour after;
  /// The straight line between the two, or the one that there is.
  Masked line;
};

/// i64 [rows, 3]: the row `distance` before, the row itself, and that after. They are hidden outside its series.
Masked rows_around(const Var& series, std::int64_t distance);

}  // namespace lacuna::detail::imputer
