#pragma once

#include "lacuna/nn/optimizers.hpp"

namespace lacuna::detail {

/// What one step of an optimizer changes of a parameter and of its moments: all, or some rows.
class Part {
 public:
  enum class Rows : std::uint8_t {
    all,
    listed,   ///< Those of a sparse gradient, or else all.
    nonzero,  ///< Those whose gradient is not all zeros.
  };

  Part(const Gradients& gradients, const Parameter& parameter, Rows rows);

  Var read(const State& cell) const;
  void write(State& cell, const Var& value) const;
  /// As `write`, after a check if `checks`.
  void write_weights(State weights, const Var& value) const;

  /// That of the part, in which no row counts twice.
  Var gradient;
  /// Whether new weights that are not finite are an error.
  bool checks = false;

 private:
  Var read_rows_;     // No value stands for all.
  Var written_rows_;  // With -1 for each that stays as it is.
};

struct OptimizerAccess {
  /// As `step`, but it throws a NonFiniteError in place of leaving a weight that is not finite.
  static void step_checked(nn::Optimizer& optimizer, const Gradients& gradients) {
    optimizer.take_step(gradients, true);
  }
};

}  // namespace lacuna::detail
