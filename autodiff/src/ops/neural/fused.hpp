#pragma once

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/mask_input.hpp"
#include "autodiff/src/ops/masks.hpp"

// What the neural ops share. Each has a fused kernel, takes a mask as its optional last input, and has a second op as
// its gradient.
namespace lacuna::detail {

/// Throws, naming `role`, unless `input` has this dtype and shape.
void require_spec(std::string_view role, const TensorView& input, DType dtype, const Shape& shape);

/// A number as an input beside x. If x is not floating-point, the op is left to say so.
Var scalar_beside(const Var& x, double value);

/// Which rows along the last axis of x have a valid entry: a mask with 1 in place of that axis, or no value if all do.
Var valid_rows(const Masked& x);

/// How a backward op is tied to its forward op. It takes one input for each output of that op, and then that op's
/// inputs; and it gives the gradients of the first of those.
struct BackwardArity {
  int gradients;
  /// The leading outputs, for which it takes gradients.
  int results = 1;
  /// The other outputs, which serve only the backward op, and which it takes as they are.
  int traces = 0;

  constexpr int outputs() const { return results + traces; }
};

/// The forward op's part of a call of the backward op.
inline Call forward_call(const Call& call, BackwardArity arity) {
  return {call.inputs.subspan(arity.outputs()), call.attributes, call.has_elements};
}

void infer_backward(const Op& forward, BackwardArity arity, const Call& call, Specs& specs);
/// The derivative of the forward op's composed form.
VarList compose_backward(const Op& forward, BackwardArity arity, std::span<const Var> inputs,
                         const Attributes& attributes);
void apply_backward(const Op& backward, BackwardArity arity, Backward& rule);

/// The backward op of `Forward`, which saves its inputs, and its outputs too if it has traces.
template <const Op& Forward, const BackwardArity& Arity>
constexpr Op backward_op(std::string_view name, void (*kernel)(const Call&, Outputs), std::string_view signature = {}) {
  return {
      .name = name,
      .inputs = {Forward.inputs.least + Arity.outputs(), Forward.inputs.most + Arity.outputs()},
      .attributes = Forward.attributes,
      .saves = Saves::inputs,
      .infer = [](const Call& call, Specs& specs) { infer_backward(Forward, Arity, call, specs); },
      .kernel = kernel,
      .signature = signature,
      .composed = [](std::span<const Var> inputs,
                     const Attributes& attributes) { return compose_backward(Forward, Arity, inputs, attributes); },
  };
}

/// The gradient rule that applies a backward op.
template <const Op& BackwardOp, const BackwardArity& Arity> void gradient_by(Backward& rule) {
  apply_backward(BackwardOp, Arity, rule);
}

}  // namespace lacuna::detail
