#include "autodiff/src/ir/reach.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

bool passes_gradients(const Instruction& instruction) {
  return instruction.tracking && (instruction.op->gradient != nullptr || instruction.op->composed != nullptr);
}

}  // namespace

bool carry_marks(std::span<const ValueId> from, std::span<const ValueId> to, int states, Marks& marks) {
  bool added = false;
  for (int i = 0; i < states; ++i) {
    if (marks[from[i]] && !marks[to[i]]) marks[to[i]] = added = true;
  }
  return added;
}

void mark_sources(const GraphData& body, int states, Along along, Marks& marks) {
  const auto follows = [&](ValueId value) {
    return along == Along::any_use || is_floating(body.values[value].spec.dtype);
  };
  do {
    for (auto value = static_cast<ValueId>(body.values.size()) - 1; value >= 0; --value) {
      const ValueRecord& record = body.values[value];
      if (!marks[value] || !follows(value) || record.source != Source::result) continue;
      const Instruction& instruction = body.instructions[record.index];
      if (along == Along::gradients && !passes_gradients(instruction)) continue;
      for (const ValueId input : instruction.inputs) marks[input] = marks[input] || follows(input);
      for (const DynamicAttribute& dynamic : instruction.dynamic)
        marks[dynamic.value] = marks[dynamic.value] || follows(dynamic.value);
    }
  } while (carry_marks(body.placeholders, body.results, states, marks));
}

void mark_dependents(const GraphData& body, int states, Marks& marks) {
  const auto is_marked = [&](ValueId value) -> bool { return marks[value]; };
  do {
    for (const Instruction& instruction : body.instructions) {
      if (!passes_gradients(instruction) || std::ranges::none_of(instruction.inputs, is_marked)) continue;
      for (int i = 0; i < instruction.result_count; ++i) {
        const ValueId result = instruction.first_result + i;
        marks[result] = is_floating(body.values[result].spec.dtype);
      }
    }
  } while (carry_marks(body.results, body.placeholders, states, marks));
}

}  // namespace lacuna::detail
