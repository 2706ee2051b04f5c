// The ops that run a body at most once: cond and recompute.
#include "autodiff/src/ops/control/bodies.hpp"
#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {
namespace {

Specs specs_from(const Call& call, int first) {
  Specs specs;
  for (int i = first; i < call.count(); ++i) specs.push_back(spec_of(call[i]));
  return specs;
}

// Only one branch runs, so an extent is known only if both give it.
Spec either_spec(int position, const Spec& if_true, const Spec& if_false) {
  if (!specs_agree(if_true, if_false)) {
    fail("both branches must give the same dtypes and shapes, but value {} is {} if true and {} if false", position,
         to_string(if_true), to_string(if_false));
  }
  Dims extents = if_true.shape.dims();
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] != if_false.shape.dims()[axis]) extents[axis] = any_size;
  }
  return {if_true.dtype, extents};
}

void infer_cond(const Call& call, Specs& results) {
  if (call[0].dtype() != DType::boolean || call[0].rank() != 0)
    fail("the predicate must be bool[], not {}", type_text(call[0]));
  const auto& branches = call.attributes.as<Branches>();
  const Specs arguments = specs_from(call, 1);
  const GraphData& if_true = checked_body(branches.if_true, arguments);
  const GraphData& if_false = checked_body(branches.if_false, arguments);
  if (if_true.results.size() != if_false.results.size()) {
    fail("one branch gives {} values and the other {}", if_true.results.size(), if_false.results.size());
  }
  for (int i = 0; i < std::ssize(if_true.results); ++i) {
    results.push_back(either_spec(i, result_spec(if_true, i), result_spec(if_false, i)));
  }
}

// The used results of a body, as a function for another closure.
auto replayer(const GraphData& body, std::span<const Var> arguments, std::span<const int> uses) {
  return [&body, arguments, uses] {
    return replay(body, VarList(arguments), UsedResults(body, uses).values, Effects::keep);
  };
}

VarList apply_closure(const Op& op, Inputs inputs, const Closure& closure, const Attributes& attributes) {
  for (const Var& capture : closure.captures) inputs.push_back(capture);
  return apply_all(op, inputs, attributes);
}

Closure close_branch(const std::function<VarList()>& function, std::span<const Var> captured = {}) {
  return close_over(
      Recording::Scope::body, {}, [&](std::span<const Var>) { return function(); }, captured);
}

}  // namespace

constexpr Op cond_op{
    .name = "cond",
    .inputs = {1, Arity::unlimited},
    .attributes = defaults<Branches>,
    .saves = Saves::inputs,
    .infer = infer_cond,
    .gradient =
        [](Backward& rule) {
          const auto& branches = rule.attributes().as<Branches>();
          const Pullback pullback(rule, 1, {branches.if_true.get(), branches.if_false.get()});
          if (!pullback.has_targets()) return;
          pullback.give(apply_cond(
              rule.input(0), [&] { return pullback.through(*branches.if_true); },
              [&] { return pullback.through(*branches.if_false); }));
        },
    .composed =
        [](std::span<const Var> inputs, const Attributes& attributes) {
          const auto& branches = attributes.as<Branches>();
          return Interpreter(inputs[0].item<bool>() ? *branches.if_true
                                                    : *branches.if_false)(VarList(inputs.subspan(1)));
        },
    .reissue =
        [](std::span<const Var> inputs, const Attributes& attributes, std::span<const int> uses) {
          const auto& branches = attributes.as<Branches>();
          return UsedResults(*branches.if_true, uses)
              .spread(apply_cond(inputs[0], replayer(*branches.if_true, inputs.subspan(1), uses),
                                 replayer(*branches.if_false, inputs.subspan(1), uses)));
        },
};

constexpr Op recompute_op{
    .name = "recompute",
    .inputs = {0, Arity::unlimited},
    .attributes = defaults<Recompute>,
    .saves = Saves::inputs,
    .infer =
        [](const Call& call, Specs& results) {
          const GraphData& body = checked_body(call.attributes.as<Recompute>().body, specs_from(call, 0));
          for (int i = 0; i < std::ssize(body.results); ++i) results.push_back(result_spec(body, i));
        },
    .gradient =
        [](Backward& rule) {
          const GraphData& body = *rule.attributes().as<Recompute>().body;
          const Pullback pullback(rule, 0, {&body});
          if (pullback.has_targets()) pullback.give(apply_recompute([&] { return pullback.through(body); }));
        },
    .composed =
        [](std::span<const Var> inputs, const Attributes& attributes) {
          return Interpreter(*attributes.as<Recompute>().body)(VarList(inputs));
        },
    .reissue =
        [](std::span<const Var> inputs, const Attributes& attributes, std::span<const int> uses) {
          const GraphData& body = *attributes.as<Recompute>().body;
          return UsedResults(body, uses).spread(apply_recompute(replayer(body, inputs, uses)));
        },
};

OpList control_ops() { return {&scan_op, &while_op, &cond_op, &recompute_op}; }

VarList apply_cond(const Var& predicate, const std::function<VarList()>& if_true,
                   const std::function<VarList()>& if_false) {
  if (!is_symbolic(predicate)) return predicate.item<bool>() ? if_true() : if_false();
  Closure first = close_branch(if_true);
  Closure second = close_branch(if_false, first.captures);
  for (int i = first.captures.size(); i < second.captures.size(); ++i)
    first.body.add_placeholder(spec_of(second.captures[i]));
  return apply_closure(cond_op, {predicate}, second, Branches{first.share_body(), second.share_body()});
}

VarList apply_recompute(const std::function<VarList()>& function) {
  Closure closure = close_branch(function);
  return apply_closure(recompute_op, Inputs(std::span<const Var>()), closure, Recompute{closure.share_body()});
}

}  // namespace lacuna::detail
