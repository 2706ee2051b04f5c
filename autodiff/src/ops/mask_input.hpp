#pragma once

#include "autodiff/src/engine/apply.hpp"
#include "core/src/shape_rules.hpp"

// An op whose kernel must pass over hidden entries takes their mask as a last input, which may be left out.
namespace lacuna::detail {

/// `inputs`, and then `mask` if it has a value.
inline Inputs with_mask(Inputs inputs, const Var& mask) {
  if (mask.has_value()) inputs.push_back(mask);
  return inputs;
}

/// The mask that is input `position`, or nothing if the call ends before it.
inline const TensorView* mask_at(const Call& call, int position) {
  return position < call.count() ? &call[position] : nullptr;
}
inline Var mask_at(std::span<const Var> inputs, int position) {
  return position < std::ssize(inputs) ? inputs[position] : Var();
}

/// Throws unless `mask` is null, or is boolean and broadcasts to `shape`.
inline void require_mask(const TensorView* mask, const Shape& shape) {
  if (mask == nullptr) return;
  if (mask->dtype() != DType::boolean) fail("the mask is {}, not boolean", type_text(*mask));
  with_context("the mask does not fit", [&] { require_broadcast(mask->shape(), shape); });
}

}  // namespace lacuna::detail
