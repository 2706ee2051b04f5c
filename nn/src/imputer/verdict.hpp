#pragma once

#include "lacuna/nn/imputer.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::detail::imputer {

inline constexpr int method_count = static_cast<int>(nn::ImputerMethod::blend) + 1;

/// How the methods did on held-out cells.
struct Trials {
  static Trials of_all(const std::vector<Trials>& parts);

  Var columns;  ///< i64 [cells]
  /// f64 [cells, methods]: the distance in standard deviations, or 1 for a wrong label. NaN for a method not tried.
  Var misses;
  Var spreads;  ///< f64 [cells]: the network's.
};

/// What the trials decide: each column's method, and how wide its intervals are.
class Verdict {
 public:
  Verdict(const nn::Scope& scope, std::int64_t numbers, std::int64_t columns);

  void reach(const Trials& trials);

  /// i64 [columns]
  Var methods() const { return methods_; }
  /// f64 [columns]: what the network's spread is multiplied by for that coverage. NaN if it is not known. It is wider
  /// if `later` trials, on the rows that are to be filled, show those to be harder than the first were.
  Var widening(double coverage, const std::optional<Trials>& later) const;
  nn::ImputerReport report() const;

 private:
  /// The numbers' misses, by the chosen methods, over their spreads.
  Masked ratios_in(const Trials& trials) const;
  void calibrate(const Masked& ratios, const Var& columns);

  std::int64_t numbers_;
  State methods_;
  State cells_;
  State errors_;  // [2, methods + 1]: for numbers and categories, of each method and of the chosen ones.
  State column_widening_;
  State percentiles_;  // Of a miss over its widened spread.
};

}  // namespace lacuna::detail::imputer
