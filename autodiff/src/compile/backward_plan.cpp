#include "autodiff/src/compile/backward_plan.hpp"

#include <mutex>

#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/pool.hpp"

namespace lacuna::detail {
namespace {

struct CompiledCall {
  Code plan = {};
  Fields fields() { return {{"plan", &plan}}; }
};

// It is only ever on the tape: within a recording, a compiled function's ops are recorded one by one.
constexpr Op compiled_op{
    .name = "a compiled function",
    .inputs = {0, Arity::unlimited},
    .attributes = defaults<CompiledCall>,
    .saves = Saves::inputs | Saves::outputs,
    .gradient =
        [](Backward& rule) {
          static_cast<const BackwardPlan*>(rule.attributes().as<CompiledCall>().plan.get())->differentiate(rule);
        },
};

// A plan holds such a Var as a constant, so its gradient would be lost without a word.
void refuse_tracked_captures(std::span<const Var> results, const Node& start) {
  const auto is_captured = [&](const Node& node) { return node.order < start.order && node.name.empty(); };
  if (!any_on_tape(results, is_captured)) return;
  fail("compile: a differentiable function captures a tracked Var; pass it as an argument, or make it a Parameter");
}

}  // namespace

BackwardPlan::BackwardPlan(Recording& recording, std::span<const Var> arguments, std::span<const Var> results,
                           const Node& start, SharedConstants& constants) {
  refuse_tracked_captures(results, start);
  std::vector<ValueId> values;
  for (const Var& result : results) values.push_back(recording.value_of(result));
  source_ = recording.data();
  source_.results = std::move(values);
  constants.share(source_);

  VarList inputs(arguments);
  for (const CellRecord& record : source_.cells) {
    const NodeHandle leaf = record.cell->is_trainable() ? record.cell->leaf : NodeHandle();
    inputs.push_back(VarAccess::make(recording.symbol_for(record.initial), leaf, 0));
  }
  VarList outputs;
  VarList cotangents;
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!results[i].is_tracked()) continue;
    tracked_.push_back(i);
    outputs.push_back(results[i]);
    cotangents.push_back(recording.placeholder(spec_of(results[i])));
  }
  const VarList found = pull_back(outputs, cotangents, inputs, {});
  VarList gradients;
  for (int i = 0; i < found.size(); ++i) {
    if (!found[i].has_value()) continue;
    targets_.push_back(i);
    gradients.push_back(found[i]);
  }
  plan_backward(recording.finish(gradients), constants);
}

void BackwardPlan::plan_backward(GraphData joint, SharedConstants& constants) {
  // The joint graph is cut where the backward pass begins: each earlier value becomes a placeholder.
  const std::vector<ValueId> cotangents(joint.placeholders.begin() + std::ssize(source_.placeholders),
                                        joint.placeholders.end());
  for (ValueId value = 0; value < std::ssize(source_.values); ++value) {
    ValueRecord& record = joint.values[value];
    if (record.source != Source::constant) record = {record.spec, Source::placeholder, 0};
  }
  const std::vector<int> uses = joint.count_uses(joint.results);
  for (ValueId value = 0; value < std::ssize(source_.values); ++value) {
    if (uses[value] > 0 && joint.values[value].source == Source::placeholder) saved_.push_back(value);
  }
  joint.placeholders = saved_;
  joint.placeholders.insert(joint.placeholders.end(), cotangents.begin(), cotangents.end());
  for (int i = 0; i < std::ssize(joint.placeholders); ++i) joint.values[joint.placeholders[i]].index = i;
  joint.cells.clear();
  joint.has_effect = false;

  GraphData backward = rewritten(joint, apply_step);
  constants.share(backward);
  plan_ = std::make_unique<Plan>(std::move(backward));
}

GraphData BackwardPlan::forward() const {
  GraphData graph = source_;
  graph.results.insert(graph.results.end(), saved_.begin(), saved_.end());
  return graph;
}

VarList BackwardPlan::inputs_for(std::span<const Var> arguments) const {
  VarList inputs(arguments);
  for (const CellRecord& record : source_.cells) inputs.push_back(CellAccess::state(record.cell));
  return inputs;
}

void BackwardPlan::add_to_tape(const VarList& inputs, decltype(Leaves::vars)& results) const {
  VarList all(results);
  detail::add_to_tape(compiled_op, Inputs(inputs), CompiledCall{shared_from_this()}, all);
  results.resize(static_cast<int>(source_.results.size()));
  for (const int result : tracked_) results[result] = std::move(all[result]);
}

// Ordinary ops can be differentiated again, recorded and watched, as a plan cannot.
VarList BackwardPlan::by_replay(const Backward& rule, std::span<const Var> cotangents) const {
  const bool differentiable = is_tracking();
  const TrackingScope tracking(true);
  VarList inputs;
  for (int i = 0; i < rule.input_count(); ++i) inputs.push_back(rule.input(i));
  VarList aliases;
  for (const int target : targets_) aliases.push_back(inputs[target] = fresh_alias(inputs[target]));
  std::vector<ValueId> wanted;
  for (const int result : tracked_) wanted.push_back(source_.results[result]);
  const std::span<const Var> all(inputs);
  const std::size_t arguments = source_.placeholders.size();
  const VarList outputs = replay(source_, VarList(all.first(arguments)), wanted, Effects::skip, all.subspan(arguments));
  return pull_back(outputs, cotangents, aliases, {.differentiable = differentiable});
}

void BackwardPlan::differentiate(Backward& rule) const {
  decltype(Leaves::vars) gradients;
  VarList operands;
  const bool is_planned = !is_tracking() && thread_context.recording == nullptr && !thread_context.detects_non_finite;
  for (int i = 0; is_planned && i < std::ssize(saved_); ++i)
    operands.push_back(rule.output(source_.results.size() + i));
  for (const int result : tracked_) operands.push_back(rule.upstream_or_zeros(result));
  if (is_planned) {
    const Scratch<std::byte> arena(plan_->arena_bytes());
    const std::lock_guard lock(mutex_);
    plan_->run(operands, arena.data(), gradients, nullptr);
  } else {
    gradients.append(by_replay(rule, operands));
  }
  for (int i = 0; i < gradients.size(); ++i) {
    if (gradients[i].has_value()) rule.give(targets_[i], std::move(gradients[i]));
  }
}

}  // namespace lacuna::detail
