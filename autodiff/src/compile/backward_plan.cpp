#include "autodiff/src/compile/backward_plan.hpp"

#include <mutex>

#include <unordered_set>
#include "autodiff/src/compile/passes.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/pool.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/shapes.hpp"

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
void refuse_tracked_captures(std::span<const Var> results, const Node& start, const GraphData& graph) {
  std::unordered_set<const Node*> parameters;
  for (const CellRecord& record : graph.cells) parameters.insert(record.cell->leaf.get());
  const auto is_captured = [&](const Node& node) { return node.order < start.order && !parameters.contains(&node); };
  if (!any_on_tape(results, is_captured)) return;
  fail("compile: a differentiable function captures a tracked Var; pass it as an argument, or read a Parameter inside");
}

}  // namespace

BackwardPlan::BackwardPlan(Recording& recording, std::span<const Var> arguments, std::span<const Var> results,
                           const Node& start, SharedConstants& constants) {
  refuse_tracked_captures(results, start, recording.data());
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
  cut_backward(recording.finish(gradients), constants);
}

void BackwardPlan::cut_backward(GraphData joint, SharedConstants& constants) {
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

  backward_ = rewritten(joint, apply_step);
  constants.share(backward_);
}

// An unused result must pass nothing back. Zeros would meet its NaNs, and keep an optimizer moving its parameters.
BackwardPlan::Variant BackwardPlan::plan_variant(const Seeded& seeded) const {
  enum : std::uint8_t { unseeded_bit = 1, seeded_bit = 2 };
  GraphData graph = backward_;
  std::vector<std::uint8_t> sources(graph.values.size());
  for (int i = 0; i < seeded.size(); ++i) {
    sources[graph.placeholders[saved_.size() + i]] = seeded[i] ? seeded_bit : unseeded_bit;
  }
  for (ValueId value = 0; value < std::ssize(sources); ++value) {
    graph.for_each_dependency(value, [&](ValueId source) { sources[value] |= sources[source]; });
  }

  Variant variant{seeded, {}, nullptr};
  graph.results.clear();
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    if (sources[backward_.results[i]] == unseeded_bit) continue;
    variant.reached.push_back(targets_[i]);
    graph.results.push_back(backward_.results[i]);
  }
  // What is left of the unseeded work is zeros that are added to the rest.
  const auto emit = [&](Step& step) {
    const Instruction& instruction = step.instruction;
    if (sources[instruction.first_result] != unseeded_bit) return apply_step(step);
    VarList results;
    for (int i = 0; i < instruction.result_count; ++i) {
      const Spec& spec = graph.values[instruction.first_result + i].spec;
      results.push_back(broadcast_to(zeros({}, spec.dtype), spec.shape));
    }
    return results;
  };
  variant.plan = std::make_unique<Plan>(std::make_shared<const GraphData>(optimized(rewritten(graph, emit))));
  return variant;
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

void BackwardPlan::add_to_tape(const VarList& inputs, decltype(NestedValues::vars)& results) const {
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

void BackwardPlan::run_plan(Backward& rule, std::span<const Var> cotangents) const {
  constexpr std::size_t most_variants = 16;
  VarList operands;
  for (int i = 0; i < std::ssize(saved_); ++i) operands.push_back(rule.output(source_.results.size() + i));
  for (const int result : tracked_) operands.push_back(rule.upstream_or_zeros(result));
  Seeded seeded;
  for (const Var& cotangent : cotangents) seeded.push_back(cotangent.has_value());

  const std::scoped_lock lock(mutex_);
  auto variant = std::ranges::find(variants_, seeded, &Variant::seeded);
  if (variant == variants_.end()) {
    if (variants_.size() == most_variants) variants_.pop_back();
    variant = variants_.insert(variants_.begin(), plan_variant(seeded));
  }
  decltype(NestedValues::vars) gradients;
  const Scratch<std::byte> arena(variant->plan->arena_bytes());
  variant->plan->run(operands, arena.data(), gradients);
  for (int i = 0; i < gradients.size(); ++i) rule.give(variant->reached[i], std::move(gradients[i]));
}

void BackwardPlan::differentiate(Backward& rule) const {
  VarList cotangents;
  for (const int result : tracked_) cotangents.push_back(rule.upstream(result));
  if (!is_tracking() && thread_context.recording == nullptr && !thread_context.detects_non_finite) {
    return run_plan(rule, cotangents);
  }
  VarList gradients = by_replay(rule, cotangents);
  for (int i = 0; i < gradients.size(); ++i) {
    if (gradients[i].has_value()) rule.give(targets_[i], std::move(gradients[i]));
  }
}

}  // namespace lacuna::detail
