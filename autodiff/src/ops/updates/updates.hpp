#pragma once

#include "lacuna/autodiff/var.hpp"

// What optimizers are made of.
namespace lacuna::detail {

/// x with zero for each subnormal. A value that decays passes through them, and many processors are slow there.
Var without_subnormals(const Var& x);

/// The gradient, with each finite entry held to a size whose square is finite too.
Var squarable(const Var& gradient);
/// That size.
double largest_squarable(DType dtype);

/// One parameter, and what Adam remembers of it.
struct AdamState {
  Var weights;
  Var first_moment;
  Var second_moment;
  Var steps;  ///< An i64 scalar.
};

struct AdamSettings {
  double beta1;
  double beta2;
  double epsilon;
  double coupled_decay = 0;
  double decoupled_decay = 0;
};

/// The settings as the one f64 list that `adam_update` takes, which costs a step less than five scalars do.
Var to_var(const AdamSettings& settings);

/// The state after one step. `rate` is an f64 scalar.
AdamState adam_update(const AdamState& state, const Var& gradient, const Var& rate, const Var& settings);

}  // namespace lacuna::detail
