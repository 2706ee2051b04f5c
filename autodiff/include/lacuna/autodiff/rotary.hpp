#pragma once

#include "lacuna/autodiff/masked.hpp"

namespace lacuna {

/// Options for `rotary_embedding`.
struct RotaryOptions {
  /// Pair i of n turns by `base^(-i / n)` radians for each position.
  double base = 10000;
  /// Pair each feature with its neighbour, as GPT-J does, and not the first half with the second, as Llama does.
  bool interleaved = false;
};

/// Turns pairs of features of x [..., time, width] by angles that grow with `positions`, numbers that broadcast to
/// [..., time]. The product of a query and a key then depends on their distance alone. The width is even.
Var rotary_embedding(const Var& x, const Var& positions, RotaryOptions options = {});
/// A feature is valid where both of its pair are.
Masked rotary_embedding(const Masked& x, const Var& positions, RotaryOptions options = {});

}  // namespace lacuna
