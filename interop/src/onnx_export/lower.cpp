#include "interop/src/onnx_export/lower.hpp"

#include <fmt/format.h>

#include <numeric>

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/ir/rewriter.hpp"
#include "core/src/lasting.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using detail::GraphData;
using detail::Instruction;
using detail::no_value;
using detail::ValueId;

const Converter* find_converter(std::string_view op) {
  const auto& table = detail::lasting([] {
    std::map<std::string_view, Converter> all;
    for (const auto family :
         {elementwise_converters, shape_converters, indexing_converters, reduction_converters, spatial_converters,
          neural_converters, control_converters, running_converters, special_converters, linear_algebra_converters}) {
      for (const Converter& converter : family()) all.emplace(converter.op, converter);
    }
    return all;
  });
  const auto found = table.find(op);
  return found != table.end() ? &found->second : nullptr;
}

VarList refuse(const Step& step, const std::string& refusal) {
  return record({.type = {}, .results = step.results, .refusal = refusal}, step.inputs);
}

VarList convert(const Step& step) {
  if (node_of(step.op, step.attributes) != nullptr) {
    return detail::Recording::current().add(step.op, detail::Inputs(std::span(step.inputs)), step.attributes);
  }
  if (const Converter* converter = find_converter(step.op.name)) {
    try {
      return converter->convert(step).values;
    } catch (const UnsupportedError& error) {
      return refuse(step, fmt::format("{} {}", step.op.name, error.what()));
    }
  }
  if (step.op.composed == nullptr) return refuse(step, std::string(step.op.name));
  try {
    return step.op.composed(step.inputs, step.attributes);
  } catch (const Error&) {
    // A composed form cannot follow a choice or a count that only a run makes.
    return refuse(step, fmt::format("{} with steps that are decided at run time", step.op.name));
  }
}

// Records a graph again, with each of its ops converted once.
class Pass final : detail::Rewriter {
 public:
  /// `stand_ins` are values of `graph`, and become those of the result.
  static Lowered run_on(const GraphData& graph, std::vector<ValueId> outputs, std::vector<ValueId> stand_ins) {
    Pass pass(graph, std::move(outputs));
    VarList arguments;
    for (const ValueId value : graph.placeholders) {
      arguments.push_back(pass.needs(value) ? pass.recording_.placeholder(graph.values[value].spec) : Var());
    }
    pass.run(std::move(arguments));
    for (ValueId& value : stand_ins) value = value != no_value ? pass.new_values_[value] : no_value;
    return {pass.recording_.finish({}), std::move(stand_ins)};
  }

 private:
  Pass(const GraphData& graph, std::vector<ValueId> outputs)
      : Rewriter(graph, std::move(outputs)), new_values_(graph.values.size(), no_value) {}

  Var read(int cell) override { return recording_.placeholder(graph().cells[cell].cell->spec); }
  void mapped(ValueId value, Var& var) override { new_values_[value] = recording_.value_of(var); }

  VarList emit(detail::Step& given) override {
    const Instruction& instruction = given.instruction;
    Step made{given.op(), {given.inputs.begin(), given.inputs.end()}, given.attributes, {}, {}};
    for (int i = 0; i < instruction.result_count; ++i) {
      made.results.push_back(graph().values[instruction.first_result + i].spec);
      made.needed.push_back(given.uses[i] > 0);
    }
    const auto source = instruction.inputs.empty() ? steps_.end() : steps_.find(instruction.inputs[0]);
    if (source != steps_.end()) made.source = &source->second;

    const Step& step = steps_.emplace(instruction.first_result, std::move(made)).first->second;
    VarList results = convert(step);
    results.resize(instruction.result_count);
    for (int i = 0; i < results.size(); ++i) results[i] = conformed(results[i], step.results[i]);
    return results;
  }

  // In the op's dtype, and with every extent that its shape rule knew, which later converters may rely on.
  Var conformed(const Var& converted, const Spec& spec) {
    Var result = cast(converted, spec.dtype);
    if (!detail::is_symbolic(result)) return result;
    Dims extents = spec.shape.dims();
    for (int axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] == any_size) extents[axis] = result.shape().dims()[axis];
    }
    recording_.data().values[recording_.value_of(result)].spec.shape = extents;
    const std::uint64_t symbol = detail::TensorAccess::symbol(detail::VarAccess::tensor(result));
    return detail::TensorAccess::symbolic(spec.dtype, extents, symbol);
  }

  detail::Recording recording_;
  std::vector<ValueId> new_values_;
  std::unordered_map<ValueId, Step> steps_;  // By first result.
};

std::vector<ValueId> stand_ins_for(const Lowered& lowered, std::vector<ValueId> outputs) {
  for (ValueId& output : outputs) output = lowered.stand_ins[output];
  return outputs;
}

}  // namespace

Lowered lower(const GraphData& graph, const std::vector<ValueId>& outputs) {
  std::vector<ValueId> every_value(graph.values.size());
  std::iota(every_value.begin(), every_value.end(), 0);
  Lowered lowered = Pass::run_on(graph, outputs, std::move(every_value));
  while (true) {
    const std::vector<int> uses = lowered.graph.count_uses(stand_ins_for(lowered, outputs));
    bool has_ordinary_ops = false;
    for (const Instruction& instruction : lowered.graph.instructions) {
      if (uses[instruction.first_result] == 0) continue;
      const Node* node = node_of(*instruction.op, instruction.attributes);
      has_ordinary_ops = has_ordinary_ops || node == nullptr;
      if (node == nullptr) continue;
      if (!node->refusal.empty()) lowered.refusals.insert(node->refusal);
      for (const Subgraph& each : node->subgraphs)
        lowered.refusals.insert(each.lowered.refusals.begin(), each.lowered.refusals.end());
    }
    if (!has_ordinary_ops) return lowered;
    Lowered next = Pass::run_on(lowered.graph, stand_ins_for(lowered, outputs), lowered.stand_ins);
    lowered = std::move(next);
  }
}

}  // namespace lacuna::interop::onnx_export
