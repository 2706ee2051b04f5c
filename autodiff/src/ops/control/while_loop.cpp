#include "autodiff/src/ops/control/bodies.hpp"

namespace lacuna::detail {
namespace {

int state_count(const While& loop) { return static_cast<int>(loop.body->results.size()); }

void infer_while(const Call& call, Specs& results) {
  const auto& loop = call.attributes.as<While>();
  if (loop.max_steps < 0) fail("max_steps cannot be {}", loop.max_steps);
  if (call[0].dtype() != DType::boolean || call[0].rank() != 0)
    fail("the condition must be bool[], not {}", type_text(call[0]));
  Specs arguments;
  for (const TensorView* input : call.inputs) arguments.push_back(spec_of(*input));
  const GraphData& body = checked_body(loop.body, arguments);
  if (state_count(loop) > call.count()) fail("its body gives {} values for {} inputs", state_count(loop), call.count());
  for (int i = 0; i < state_count(loop); ++i) {
    require_same_state(i - 1, arguments[i], result_spec(body, i));
    results.push_back(arguments[i]);
  }
  results.push_back({DType::i64, {}});
}

VarList interpreted_while(std::span<const Var> inputs, const Attributes& attributes) {
  const auto& loop = attributes.as<While>();
  Interpreter step(*loop.body);
  VarList states(inputs.first(state_count(loop)));
  std::int64_t steps = 0;
  for (; states[0].item<bool>(); ++steps) {
    loop.require_room_after(steps);
    states.append(inputs.subspan(states.size()));
    states = step(std::move(states));
    for (int i = 0; i < states.size(); ++i) require_same_state(i - 1, spec_of(inputs[i]), spec_of(states[i]));
  }
  states.push_back(Tensor::full({}, steps, DType::i64));
  return states;
}

ListFunction step_of(const While& loop, std::span<const Var> inputs, Effects effects) {
  return [&loop, captures = inputs.subspan(state_count(loop)), effects](std::span<const Var> states) {
    return replay(*loop.body, joined_lists(states, captures), loop.body->results, effects);
  };
}

// That of a scan over the steps that ran. Their number shapes its saved states, so those stay inside a body.
void while_gradient(Backward& rule) {
  const auto& loop = rule.attributes().as<While>();
  const Pullback pullback(rule, 0, {loop.body.get()}, state_count(loop));
  if (!pullback.has_targets()) return;
  const auto counted = [&](std::span<const Var> inputs) {
    return apply_scan({VarList(inputs.first(state_count(loop))), {}, rule.output(state_count(loop))},
                      step_of(loop, inputs, Effects::skip));
  };
  pullback.give(apply_recompute([&] { return pullback.through(counted); }));
}

}  // namespace

constexpr Op while_op{
    .name = "while_loop",
    .inputs = {1, Arity::unlimited},
    .attributes = defaults<While>,
    .saves = Saves::inputs | Saves::outputs,
    .infer = infer_while,
    .gradient = while_gradient,
    .composed = interpreted_while,
    .reissue =
        [](std::span<const Var> inputs, const Attributes& attributes, std::span<const int> /*uses*/) {
          const auto& loop = attributes.as<While>();
          return apply_while(VarList(inputs.first(state_count(loop))), step_of(loop, inputs, Effects::keep),
                             loop.max_steps);
        },
};

void While::require_room_after(std::int64_t steps) const {
  if (steps >= max_steps) fail("its condition is still true after {} steps, which is max_steps", steps);
}

VarList apply_while(const VarList& states, const ListFunction& step, std::int64_t max_steps) {
  Closure closure = close_over(Recording::Scope::loop_body, specs_of(states), step);
  return apply_all(while_op, Inputs(joined_lists(states, closure.captures)), While{closure.share_body(), max_steps});
}

}  // namespace lacuna::detail
