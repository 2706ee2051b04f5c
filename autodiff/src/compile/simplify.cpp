#include "autodiff/src/compile/simplify.hpp"

#include <unordered_set>

#include "autodiff/src/ops/spatial/pooling.hpp"

namespace lacuna::detail {
namespace {

struct SameWork {
  std::size_t operator()(const Instruction* instruction) const {
    std::size_t hash = std::hash<const Op*>()(instruction->op);
    const auto mix = [&](std::int64_t number) { hash = hash * 1'000'003 + static_cast<std::size_t>(number); };
    for (const ValueId input : instruction->inputs) mix(input);
    return hash ^ instruction->attributes.hash();
  }

  bool operator()(const Instruction* a, const Instruction* b) const {
    return a->op == b->op && a->inputs == b->inputs && a->attributes == b->attributes;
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

const Instruction* maker_of(const GraphData& graph, ValueId value, const Op& op) {
  const ValueRecord& record = graph.values[value];
  const bool made_by_op = record.source == Source::result && graph.instructions[record.index].op == &op;
  return made_by_op ? &graph.instructions[record.index] : nullptr;
}

// Back through a max pool and the relu before it, only the cells that won have a gradient, and they hold what the pool
// gave. So relu's rule can go first, on the smaller tensor, and the relu's own result need not be kept for it.
void gate_before_unpooling(GraphData& graph, Instruction& gate, std::span<const int> uses) {
  if (gate.op->function != Function::relu_gradient || uses[gate.inputs[0]] != 1) return;
  if (maker_of(graph, gate.inputs[0], add_at_positions_op) == nullptr) return;
  ValueRecord& between = graph.values[gate.inputs[0]];
  Instruction& unpool = graph.instructions[between.index];
  const ValueId positions = unpool.inputs[1];
  const Instruction* pool = maker_of(graph, positions, max_pool_op);
  if (pool == nullptr || pool->inputs[0] != gate.inputs[1]) return;
  if (between.spec.shape != graph.values[gate.inputs[1]].spec.shape) return;

  std::swap(gate.op, unpool.op);
  std::swap(gate.attributes, unpool.attributes);
  unpool.inputs[1] = pool->first_result;
  gate.inputs[1] = positions;
  between.spec = graph.values[pool->first_result].spec;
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
    if (uses[graph.instructions[position].first_result] == 0) continue;
    gate_before_unpooling(graph, graph.instructions[position], uses);
    live.push_back(position);
  }
  return live;
}

}  // namespace lacuna::detail
