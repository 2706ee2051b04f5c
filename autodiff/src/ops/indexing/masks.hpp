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

// An op whose kernel must pass over hidden entries takes their mask as a last input, which may be left out.

/// `inputs`, and then `mask` if it has a value.
inline Inputs with_mask(Inputs inputs, const Var& mask) {
  if (mask.has_value()) inputs.push_back(mask);
  return inputs;
}

/// The mask at `input`, or null.
inline const TensorView* optional_mask(const Call& call, int input) {
  return input < call.count() ? &call[input] : nullptr;
}

/// For a shape rule: throws unless the mask, if there is one, is boolean and broadcasts to `shape`.
inline void check_optional_mask(const Call& call, int input, const Shape& shape) {
  const TensorView* mask = optional_mask(call, input);
  if (mask == nullptr) return;
  if (mask->dtype() != DType::boolean) fail("a mask must be bool, not {}", mask->dtype());
  require_broadcast(mask->shape(), shape);
}

}  // namespace lacuna::detail
