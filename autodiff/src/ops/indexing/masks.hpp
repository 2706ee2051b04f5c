#pragma once

#include "autodiff/src/masked/access.hpp"
#include "core/src/shape_rules.hpp"

namespace lacuna::detail {

/// For code that is written once for both kinds of value.
inline const Var& values_of(const Var& x) { return x; }
inline const Var& values_of(const Masked& x) { return raw_values(x); }

/// The small mask of x, or a true scalar if it has none.
inline Var mask_or_true(const Masked& x) { return has_mask(x) ? small_mask(x) : Operand(true).as(DType::boolean); }

/// As `mask_along`, but with a value even if x has no mask.
inline Var mask_or_true_along(const Masked& x, const Integers& axes) {
  return mask_along(has_mask(x) ? x : MaskedAccess::make(raw_values(x), mask_or_true(x)), axes);
}

}  // namespace lacuna::detail
