#include "interop/src/onnx_export/lower.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <set>

#include "autodiff/src/engine/recording.hpp"
#include "core/src/lasting.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using detail::GraphData;
using detail::Instruction;
using detail::IntegersAccess;
using detail::no_value;
using detail::Source;
using detail::ValueId;

const Converter* find_converter(std::string_view op) {
  const auto& table = detail::lasting([] {
    std::map<std::string_view, Converter> all;
    for (const auto family : {elementwise_converters, shape_converters, indexing_converters, reduction_converters,
                              spatial_converters, neural_converters}) {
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
    // The one thing that a composed form cannot do is to unroll a loop of unknown length.
    return refuse(step, fmt::format("{} with a length found at run time", step.op.name));
  }
}

// Records a graph again, with each of its ops converted once.
class Pass {
 public:
  Pass(const GraphData& graph, const std::vector<int>& uses) : graph_(graph), uses_(uses), values_(uses.size()) {
    for (ValueId value = 0; value < std::ssize(values_); ++value) {
      if (uses[value] > 0) compute(value);
    }
  }

  Lowered finish(std::vector<ValueId> stand_ins) {
    for (ValueId& value : stand_ins) {
      value = value != no_value && uses_[value] > 0 ? recording_.value_of(values_[value]) : no_value;
    }
    return {std::move(recording_.data()), std::move(stand_ins)};
  }

 private:
  void compute(ValueId value) {
    const detail::ValueRecord& record = graph_.values[value];
    if (record.assigned != no_value) {
      values_[value] = values_[record.assigned];
    } else if (record.source == Source::constant) {
      values_[value] = graph_.constants[record.index];
    } else if (record.source != Source::result) {
      values_[value] = recording_.placeholder(record.spec);
    } else if (const Instruction& instruction = graph_.instructions[record.index]; instruction.first_result == value) {
      const Step& step = steps_.emplace(value, step_of(instruction)).first->second;
      const VarList results = convert(step);
      for (int i = 0; i < instruction.result_count; ++i) values_[value + i] = conformed(results[i], step.results[i]);
    }
  }

  Step step_of(const Instruction& instruction) const {
    Step step{*instruction.op, {}, instruction.attributes, {}, {}};
    for (const ValueId input : instruction.inputs) step.inputs.push_back(values_[input]);
    for (const detail::LateAttribute& late : instruction.late) {
      step.attributes = step.attributes.changed([&](const detail::Fields& fields) {
        Integers& list = *std::get<Integers*>(fields[late.slot].member);
        if (!detail::has_unknown(numbers_in(list))) return;
        const Var& numbers = values_[late.value];
        list = detail::is_symbolic(numbers) ? IntegersAccess::with_late(numbers_in(list), numbers) : Integers(numbers);
      });
    }
    for (int i = 0; i < instruction.result_count; ++i) {
      step.results.push_back(graph_.values[instruction.first_result + i].spec);
      step.needed.push_back(uses_[instruction.first_result + i] > 0);
    }
    const auto source = instruction.inputs.empty() ? steps_.end() : steps_.find(instruction.inputs[0]);
    if (source != steps_.end()) step.source = &source->second;
    return step;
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

  const GraphData& graph_;
  const std::vector<int>& uses_;
  detail::Recording recording_;
  std::vector<Var> values_;
  std::unordered_map<ValueId, Step> steps_;  // By first result.
};

std::vector<int> count_uses(const Lowered& lowered, std::vector<ValueId> outputs) {
  for (ValueId& output : outputs) output = lowered.stand_ins[output];
  return lowered.graph.count_uses(outputs);
}

}  // namespace

Lowered lower(const GraphData& graph, const std::vector<ValueId>& outputs) {
  std::vector<ValueId> every_value(graph.values.size());
  std::iota(every_value.begin(), every_value.end(), 0);
  std::vector<int> uses = graph.count_uses(outputs);
  Lowered lowered = Pass(graph, uses).finish(std::move(every_value));
  while (true) {
    uses = count_uses(lowered, outputs);
    bool has_ordinary_ops = false;
    std::set<std::string> refusals;
    for (const Instruction& instruction : lowered.graph.instructions) {
      if (uses[instruction.first_result] == 0) continue;
      const Node* node = node_of(*instruction.op, instruction.attributes);
      has_ordinary_ops = has_ordinary_ops || node == nullptr;
      if (node != nullptr && !node->refusal.empty()) refusals.insert(node->refusal);
    }
    if (has_ordinary_ops) {
      Lowered next = Pass(lowered.graph, uses).finish(lowered.stand_ins);
      lowered = std::move(next);
    } else if (refusals.empty()) {
      return lowered;
    } else {
      throw UnsupportedError(fmt::format("ONNX cannot express these ops: {}", fmt::join(refusals, "; ")));
    }
  }
}

}  // namespace lacuna::interop::onnx_export
