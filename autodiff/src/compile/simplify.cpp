#include "autodiff/src/compile/simplify.hpp"

#include <unordered_set>

namespace lacuna::detail {
namespace {

struct SameWork {
  std::size_t operator()(const Instruction* instruction) const {
    std::size_t hash = std::hash<const Op*>()(instruction->op);
    const auto mix = [&](std::int64_t number) { hash = hash * 1'000'003 + static_cast<std::size_t>(number); };
    for (const ValueId input : instruction->inputs) mix(input);
    for (int slot = 0; slot < instruction->attributes.size(); ++slot) {
      for (const std::int64_t number : instruction->attributes.list(slot)) mix(number);
    }
    return hash;
  }

  bool operator()(const Instruction* a, const Instruction* b) const {
    bool same = a->op == b->op && a->inputs == b->inputs && a->attributes.closure == b->attributes.closure;
    for (int slot = 0; same && slot < a->attributes.size(); ++slot)
      same = a->attributes.list(slot) == b->attributes.list(slot);
    return same;
  }
};

// Such as detach, or a reshape to the same shape. Dropping these lets the ops on both sides of one fuse.
bool changes_nothing(const GraphData& graph, const Instruction& instruction) {
  if (instruction.op->view == nullptr) return false;
  const Spec& input = graph.values[instruction.inputs[0]].spec;
  if (!input.shape.is_fixed() || graph.values[instruction.first_result].spec.shape != input.shape) return false;
  const ShapeOnlyCall call(graph, instruction);
  const std::optional<Layout> layout = instruction.op->view(call.get());
  return layout && layout->is_contiguous() && layout->offset() == 0;
}

}  // namespace

std::vector<int> simplify(GraphData& graph, std::span<ValueId> results) {
  std::vector<ValueId> first(graph.values.size());
  std::unordered_set<const Instruction*, SameWork, SameWork> seen;
  for (ValueId value = 0; value < std::ssize(first); ++value) {
    const ValueRecord& record = graph.values[value];
    first[value] = record.assigned != no_value ? first[record.assigned] : value;
    if (record.source != Source::result) continue;
    Instruction& instruction = graph.instructions[record.index];
    if (value != instruction.first_result) {
      first[value] = first[instruction.first_result] + (value - instruction.first_result);
      continue;
    }
    for (ValueId& input : instruction.inputs) input = first[input];
    if (has(instruction.op->traits, Traits::has_effect) || !instruction.late.empty()) continue;
    first[value] =
        changes_nothing(graph, instruction) ? instruction.inputs[0] : (*seen.insert(&instruction).first)->first_result;
  }

  for (ValueId& result : results) result = first[result];
  for (CellRecord& cell : graph.cells) {
    if (cell.assigned != no_value) cell.assigned = first[cell.assigned];
  }
  std::vector<ValueId> roots = graph.effects();
  roots.insert(roots.end(), results.begin(), results.end());
  const std::vector<int> uses = graph.count_uses(roots);
  std::vector<int> live;
  for (int position = 0; position < std::ssize(graph.instructions); ++position) {
    if (uses[graph.instructions[position].first_result] > 0) live.push_back(position);
  }
  return live;
}

}  // namespace lacuna::detail
