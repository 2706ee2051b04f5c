#include "autodiff/src/ops/neural/fused.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::detail {

void require_spec(std::string_view role, const TensorView& input, DType dtype, const Shape& shape) {
  if (input.dtype() == dtype && shapes_agree(input.shape(), shape)) return;
  fail("{} must be {}{}, not {}{}", role, dtype, shape, type_text(input), input.dtype() != dtype ? "; use cast" : "");
}

Var scalar_beside(const Var& x, double value) {
  return Operand(value).as(is_floating(x.dtype()) ? x.dtype() : DType::f64);
}

Var valid_rows(const Masked& x) {
  const Var& mask = small_mask(x);
  if (!mask.has_value() || mask.shape().dims().back() == 1) return mask;
  return max(mask, -1, {.keep_dims = true});
}

void infer_backward(const Op& forward, BackwardArity arity, const Call& call, Specs& specs) {
  const Call inputs = forward_call(call, arity);
  Specs outputs;
  forward.infer(inputs, outputs);
  for (int i = 0; i < arity.outputs(); ++i) {
    require_spec(i < arity.results ? "the gradient" : "the trace", call[i], outputs[i].dtype, outputs[i].shape);
  }
  for (int i = 0; i < arity.gradients; ++i) specs.push_back({inputs[i].dtype(), inputs[i].shape()});
}

VarList compose_backward(const Op& forward, BackwardArity arity, std::span<const Var> inputs,
                         const Attributes& attributes) {
  VarList arguments(inputs.subspan(arity.outputs()));
  const std::span<Var> targets(arguments.data(), arity.gradients);
  VarList results;
  {
    const TrackingScope tracking(true);
    for (Var& target : targets) target = fresh_alias(target);
    results = forward.composed(arguments, attributes);
  }
  VarList gradients = pull_back(std::span(results.data(), arity.results), inputs.first(arity.results), targets,
                                {.differentiable = is_tracking(), .keep_graph = true});
  for (int i = 0; i < arity.gradients; ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(targets[i]);
  }
  return gradients;
}

void apply_backward(const Op& backward, BackwardArity arity, Backward& rule) {
  SmallVector<Var, 3> outputs;
  for (int i = 0; i < arity.outputs(); ++i)
    outputs.push_back(i < arity.results ? rule.upstream_or_zeros(i) : rule.output(i));
  Inputs inputs(outputs);
  for (int i = 0; i < rule.input_count(); ++i) inputs.push_back(rule.input(i));
  VarList gradients = apply_all(backward, inputs, rule.attributes());
  for (int i = 0; i < arity.gradients; ++i) rule.give(i, std::move(gradients[i]));
}

}  // namespace lacuna::detail
