#pragma once

#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {

/// Positions in a value, which can be read or written. Each of the two has the other as its gradient.
struct Places {
  Addressing addressing;
  const Var& indices;
  /// Which indices count, if it has a value. The others read zeros and write nothing.
  Var valid = {};

  Var read(const Var& x) const;
  /// In place, if nothing else holds the buffer of x.
  Var write(Var x, const Var& updates, Combine combine) const;
};

class Backward;

/// The gradient rule of a scatter that wrote to `places`. Its input 0 is x, and its input 2 is the updates.
void scatter_gradient(Backward& rule, const Places& places, Combine combine);

}  // namespace lacuna::detail
