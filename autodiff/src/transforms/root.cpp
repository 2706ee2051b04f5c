#include "autodiff/src/transforms/root.hpp"

#include "autodiff/src/ops/control/bodies.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/linalg.hpp"

namespace lacuna::detail {
namespace {

VarFunction equations_of(const GraphData& body, std::span<const Var> captures) {
  return [&body, captures](const Var& x) {
    return replay(body, joined_lists({&x, 1}, captures), body.results, Effects::skip)[0];
  };
}

void infer_root(const Call& call, Specs& results) {
  Specs arguments;
  for (const TensorView* input : call.inputs) arguments.push_back(spec_of(*input));
  const GraphData& body = checked_body(call.attributes.as<Root>().body, arguments);
  require_floating(call[0].dtype());
  if (call[0].rank() == 0 || body.results.size() != 1 || !specs_agree(result_spec(body, 0), arguments[0])) {
    fail("needs one equation for each unknown");
  }
  results.push_back(arguments[0]);
}

// The implicit function theorem. The root is this op's own result, so the rule can be differentiated in turn.
void root_gradient(Backward& rule) {
  const GraphData& body = *rule.attributes().as<Root>().body;
  VarList captures = inputs_of(rule, 1);
  const Var slopes = linearised(equations_of(body, captures), rule.output()).derivative;
  const Var weights = -squeeze(solve(transpose(slopes), unsqueeze(rule.upstream(), -1)), -1);

  const bool differentiable = is_tracking();
  const Var x = rule.output();
  VarList targets;
  Var misses;
  {
    const TrackingScope tracking(true);
    for (int i = 0; i < captures.size(); ++i) {
      if (rule.needs(i + 1)) targets.push_back(captures[i] = fresh_alias(captures[i]));
    }
    misses = equations_of(body, captures)(x);
  }
  const VarList gradients =
      pull_back({&misses, 1}, {&weights, 1}, targets, {.differentiable = differentiable, .keep_graph = true});
  for (int i = 0, next = 0; i < captures.size(); ++i) {
    if (rule.needs(i + 1) && gradients[next++].has_value()) rule.give(i + 1, gradients[next - 1]);
  }
}

}  // namespace

constexpr Op root_op{
    .name = "root",
    .inputs = {1, Arity::unlimited},
    .attributes = defaults<Root>,
    .saves = Saves::inputs | Saves::outputs,
    .infer = infer_root,
    .gradient = root_gradient,
    .composed = [](std::span<const Var> inputs, const Attributes&) { return VarList{inputs[0]}; },
    .reissue =
        [](std::span<const Var> inputs, const Attributes& attributes, std::span<const int> /*uses*/) {
          return VarList{as_root(inputs[0], equations_of(*attributes.as<Root>().body, inputs.subspan(1)))};
        },
};

OpList root_ops() { return {&root_op}; }

Var as_root(const Var& x, const VarFunction& equations) {
  // It serves gradients alone, so a plan never holds it.
  if (!is_tracking()) return x;
  const Spec spec = spec_of(x);
  Closure closure = close_over(Recording::Scope::body, {&spec, 1},
                               [&](std::span<const Var> at) { return VarList{equations(at[0])}; });
  return apply(root_op, Inputs(joined_lists({&x, 1}, closure.captures)), Root{closure.share_body()});
}

Differentiated<Var> linearised(const VarFunction& equations, const Var& x) {
  // One shift moves all systems alike.
  return value_and_jacobian([&](const Var& shift) { return equations(x + shift); }, zeros(extent(x, -1), x.dtype()));
}

}  // namespace lacuna::detail
