// Loops, branches and checks. `recompute` is exported as its body.
#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/ops/control/scan.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;
using detail::joined_lists;
using detail::Specs;
using Parameters = std::span<const Var>;

// A node with subgraphs, which are recorded from functions and may use any value from outside.
class NestingNode {
 public:
  explicit NestingNode(std::string type, std::vector<NodeAttribute> attributes = {})
      : node_{std::move(type), {}, std::move(attributes)} {}

  void add_subgraph(std::string name, const Specs& parameters, const detail::ListFunction& function) {
    detail::Closure closure = detail::close_over(detail::Recording::Scope::body, parameters, function);
    captures_.append(closure.captures);
    Lowered lowered = lower(closure.body, closure.body.results);
    node_.subgraphs.push_back({std::move(name), std::move(closure.body), parameters.size(), std::move(lowered)});
  }

  VarList finish(const VarList& inputs, Specs results) {
    node_.results = std::move(results);
    return record(std::move(node_), {inputs.begin(), inputs.end()}, captures_);
  }

 private:
  Node node_;
  VarList captures_;
};

// The results of an op that are to be computed: the first `states`, and those that are needed.
class KeptResults {
 public:
  KeptResults(S step, int states) : step_(step) {
    for (int i = 0; i < step.results.size(); ++i) {
      if (i < states || step.needed[i]) positions_.push_back(i);
    }
  }

  Specs specs() const {
    Specs kept;
    for (const int i : positions_) kept.push_back(step_.results[i]);
    return kept;
  }

  VarList of(const detail::GraphData& body, VarList arguments) const {
    std::vector<detail::ValueId> wanted;
    for (const int i : positions_) wanted.push_back(body.results[i]);
    return detail::replay(body, std::move(arguments), wanted, detail::Effects::skip);
  }

  /// All the op's results. Nothing reads those that were not kept.
  VarList spread(const VarList& kept) const {
    VarList all = record({.type = {}, .results = step_.results, .refusal = "an unused result"}, {});
    for (int i = 0; i < kept.size(); ++i) all[positions_[i]] = kept[i];
    return all;
  }

 private:
  const Step& step_;
  std::vector<int> positions_;
};

// A Loop's body starts with the step's number and the condition.
Specs loop_parameters(Parameters states) {
  Specs parameters{{DType::i64, {}}, {DType::boolean, {}}};
  parameters.append(detail::specs_of(states));
  return parameters;
}

VarList as_scan(S step, const detail::Scan& scan, const KeptResults& kept) {
  const detail::ScanOperands operands(step.inputs, scan);
  const int stacked = kept.specs().size() - static_cast<int>(scan.states);
  std::vector<NodeAttribute> attributes{{"num_scan_inputs", scan.sequences}};
  if (scan.reverse) attributes.push_back({"scan_input_directions", Dims(static_cast<int>(scan.sequences), 1)});
  if (scan.reverse && stacked > 0) attributes.push_back({"scan_output_directions", Dims(stacked, 1)});
  Specs parameters = detail::specs_of(operands.states);
  for (const Var& sequence : operands.sequences)
    parameters.push_back({sequence.dtype(), Dims(detail::extents(sequence.shape(), 1, sequence.rank()))});

  NestingNode node("Scan", std::move(attributes));
  node.add_subgraph("body", parameters,
                    [&](Parameters given) { return kept.of(*scan.body, joined_lists(given, operands.captures)); });
  return node.finish(joined_lists(operands.states, operands.sequences), kept.specs());
}

VarList as_counted_loop(S step, const detail::Scan& scan, const KeptResults& kept) {
  const detail::ScanOperands operands(step.inputs, scan);
  const Var length = entry_of(detail::length_of(operands, scan), 0);
  NestingNode node("Loop");
  node.add_subgraph("body", loop_parameters(operands.states), [&](Parameters given) {
    VarList arguments(given.subspan(2));
    for (const Var& sequence : operands.sequences)
      arguments.push_back(take(sequence, scan.reverse ? length - 1 - given[0] : given[0]));
    return joined_lists(given.subspan(1, 1), kept.of(*scan.body, joined_lists(arguments, operands.captures)));
  });
  VarList results = node.finish(joined_lists(VarList{length, Var()}, operands.states), kept.specs());
  for (int i = static_cast<int>(scan.states); scan.reverse && i < results.size(); ++i) results[i] = flip(results[i], 0);
  return results;
}

VarList scanned(S step) {
  const auto& scan = step.attributes.as<detail::Scan>();
  const KeptResults kept(step, static_cast<int>(scan.states));
  // onnxruntime's Scan cannot take zero steps, and its Loop can.
  const bool has_rows = scan.sequences > 0 && step[static_cast<int>(scan.states)].shape().dims()[0] > 0;
  return kept.spread(has_rows ? as_scan(step, scan, kept) : as_counted_loop(step, scan, kept));
}

// ONNX has no assertion, but an index that is out of range is an error.
Var unless_any(const Var& faults, const Var& x) { return take(unsqueeze(x, 0), sum(cast(faults, DType::i64))); }

Var asserted(S step) {
  // That limit is the choice of whoever loads a file.
  if (detail::requirement_in(step.attributes) == detail::Requirement::steps_within_limit) return step[0];
  return unless_any(logical_not(step[1]), step[0]);
}

// A Loop gives neither its last condition nor its number of steps, so it carries both.
VarList looped(S step) {
  const auto& loop = step.attributes.as<detail::While>();
  const std::size_t states = loop.body->results.size();
  const Parameters inputs(step.inputs);
  const VarList carried = joined_lists(inputs.first(states), VarList{integer(0)});
  NestingNode node("Loop");
  node.add_subgraph("body", loop_parameters(carried), [&](Parameters given) {
    VarList next = detail::replay(*loop.body, joined_lists(given.subspan(2, states), inputs.subspan(states)),
                                  loop.body->results, detail::Effects::skip);
    next.push_back(given.back() + 1);
    return joined_lists(VarList{next[0]}, next);
  });
  const bool is_limited = loop.max_steps != detail::While::unlimited;
  VarList results =
      node.finish(joined_lists(VarList{is_limited ? integer(loop.max_steps) : Var(), step[0]}, carried), step.results);
  if (!is_limited) return results;
  // ONNX would stop at the limit without a word.
  const Var is_unfinished = results[0];
  for (Var& result : results) result = unless_any(is_unfinished, result);
  return results;
}

VarList branched(S step) {
  if (!detail::is_symbolic(step[0])) return step.op.composed(step.inputs, step.attributes);
  const auto& branches = step.attributes.as<detail::Branches>();
  const KeptResults kept(step, 0);
  const VarList captures(Parameters(step.inputs).subspan(1));
  NestingNode node("If");
  node.add_subgraph("then_branch", {}, [&](Parameters) { return kept.of(*branches.if_true, captures); });
  node.add_subgraph("else_branch", {}, [&](Parameters) { return kept.of(*branches.if_false, captures); });
  return kept.spread(node.finish({step[0]}, kept.specs()));
}

}  // namespace

Converters control_converters() {
  return {{"scan", scanned}, {"while_loop", looped}, {"cond", branched}, {"checked", asserted}};
}

}  // namespace lacuna::interop::onnx_export
