#pragma once

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/mode.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::nn {

/// In training, zeroes each entry with some probability and scales the others so that the mean stays. The mask is
/// unchanged. Its generator is the scope's "rng".
struct Dropout {
  /// `probability`, from 0 to 1, is that of being dropped.
  Dropout(const Scope& scope, double probability);

  /// In evaluation, x as it is.
  template <Value X> Result<X> operator()(const X& x, OptionalMode mode) const {
    if (!is_active(mode)) return x;
    return x * factors(shape_of(x), x.dtype());
  }

 private:
  friend struct MultiheadAttention;

  /// Whether a call in this mode drops anything.
  bool is_active(OptionalMode mode) const;
  Var factors(const Integers& shape, DType dtype) const;

  double probability_;
  Rng rng_;
};

}  // namespace lacuna::nn
