#include "autodiff/src/transforms/variation.hpp"

#include <algorithm>

#include "autodiff/src/ops/control/control.hpp"
#include "autodiff/src/transforms/root.hpp"

namespace lacuna::detail {
namespace {

bool any_flag(const Flags& flags) { return std::ranges::find(flags, true) != flags.end(); }

// Gives whether a shape that it makes may vary.
bool mark_results(const GraphData& graph, const Instruction& instruction, const Flags& inputs, Marks& varies) {
  const Op& op = *instruction.op;
  const bool sizes_vary = std::ranges::any_of(
      instruction.dynamic, [&](const DynamicAttribute& dynamic) -> bool { return varies[dynamic.value]; });
  const bool is_moved = any_flag(inputs) && !has(op.traits, Traits::reads_shapes_only);
  Flags results(instruction.result_count, is_moved || sizes_vary);
  bool is_ragged = sizes_vary || (is_moved && has(op.traits, Traits::shape_depends_on_data));
  if (is_moved && !sizes_vary && op.reissue != nullptr) {
    const BodyVariation bodies(instruction, inputs);
    if (!bodies.is_ragged) results = bodies.results;
    for (int i = 0; i < instruction.result_count; ++i) {
      is_ragged = is_ragged || (bodies.is_ragged && !graph.values[instruction.first_result + i].spec.shape.is_fixed());
    }
  }
  for (int i = 0; i < instruction.result_count; ++i) varies[instruction.first_result + i] = results[i];
  return is_ragged;
}

}  // namespace

Variation::Variation(const GraphData& graph, const Flags& placeholders, int states, const Flags& cells)
    : varies(graph.values.size()) {
  for (int i = 0; i < placeholders.size(); ++i) varies[graph.placeholders[i]] = placeholders[i];
  for (bool goes_on = true; goes_on;) {
    for (ValueId value = 0; value < std::ssize(varies); ++value) {
      const ValueRecord& record = graph.values[value];
      if (record.source == Source::cell) {
        varies[value] = record.assigned != no_value ? static_cast<bool>(varies[record.assigned]) : cells[record.index];
      } else if (record.source == Source::result && graph.instructions[record.index].first_result == value) {
        const Instruction& instruction = graph.instructions[record.index];
        is_ragged = mark_results(graph, instruction, of(instruction.inputs), varies) || is_ragged;
      }
    }
    goes_on = carry_marks(graph.results, graph.placeholders, states, varies);
  }
}

Flags Variation::of(std::span<const ValueId> values) const {
  Flags flags;
  for (const ValueId value : values) flags.push_back(varies[value]);
  return flags;
}

BodyVariation::BodyVariation(const Instruction& instruction, const Flags& inputs) {
  const Op* op = instruction.op;
  const auto bodies = bodies_of(instruction.attributes);
  placeholders = Flags(std::span(inputs).subspan(op == &cond_op ? 1 : 0));
  const int count = static_cast<int>(bodies[0]->results.size());
  const int states = op == &scan_op    ? static_cast<int>(instruction.attributes.as<Scan>().states)
                     : op == &while_op ? count
                                       : 0;
  if (op == &root_op) placeholders[0] = true;
  results = Flags(instruction.result_count, op == &root_op || (op == &cond_op && inputs[0]));

  for (const GraphData* body : bodies) {
    Variation inside(*body, placeholders, states);
    if (op == &while_op && inside.varies[body->placeholders[0]]) {
      // Each row stops at a step of its own, with whatever its states then are.
      std::ranges::fill(results, true);
      std::fill_n(placeholders.begin(), states, true);
      inside = Variation(*body, placeholders);
    }
    placeholders = inside.of(body->placeholders);
    is_ragged = is_ragged || inside.is_ragged;
    for (int i = 0; i < count; ++i) {
      results[i] = results[i] || inside.varies[body->results[i]] || (i < states && placeholders[i]);
      // Rows that take different branches may get different shapes.
      is_ragged = is_ragged || (op == &cond_op && inputs[0] && !body->values[body->results[i]].spec.shape.is_fixed());
    }
  }
}

}  // namespace lacuna::detail
