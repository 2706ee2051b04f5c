#include "autodiff/src/engine/replay.hpp"

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/shape_rules.hpp"

namespace lacuna::detail {
namespace {

class Replay {
 public:
  Replay(const GraphData& graph, std::span<const ValueId> roots)
      : graph_(graph), uses_(graph.count_uses(roots)), values_(graph.values.size()), gets_node_(graph.values.size()) {}

  void feed(std::span<const Var> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) values_[graph_.placeholders[i]] = arguments[i];
    for (const ValueId value : graph_.placeholders) {
      const Spec& spec = graph_.values[value].spec;
      if (uses_[value] > 0 && !values_[value].has_value()) {
        fail("Graph: the placeholder \"{}\", {}{}, is needed and has no feed", graph_.names[value], spec.dtype,
             spec.shape);
      }
    }
  }

  void run(std::span<const ValueId> differentiated) {
    for (const ValueId value : differentiated) gets_node_[value] = true;
    for (ValueId value = 0; value < std::ssize(values_); ++value) {
      if (uses_[value] == 0) continue;
      compute(value);
      if (gets_node_[value]) values_[value] = fresh_alias(values_[value]);
      // A value dies with its last use, so memory follows the widest point of the graph and not its length.
      graph_.for_each_dependency(value, [&](ValueId source) {
        if (--uses_[source] == 0) values_[source] = {};
      });
    }
  }

  const Var& operator[](ValueId value) const { return values_[value]; }

 private:
  void compute(ValueId value) {
    const ValueRecord& record = graph_.values[value];
    if (record.source == Source::constant) values_[value] = graph_.constants[record.index];
    if (record.source == Source::cell) values_[value] = read_cell(record);
    if (record.source != Source::result || graph_.instructions[record.index].first_result != value) return;
    try {
      VarList results = run_instruction(graph_.instructions[record.index]);
      for (int i = 0; i < results.size(); ++i) {
        if (uses_[value + i] > 0) values_[value + i] = std::move(results[i]);
      }
    } catch (const Error&) {
      if (graph_.names.empty()) throw;
      rethrow_about(fmt::format("Graph: computing \"{}\"", graph_.names[value]));
    }
  }

  Var read_cell(const ValueRecord& record) const {
    const std::shared_ptr<Cell>& cell = graph_.cells[record.index].cell;
    if (record.assigned == no_value) return CellAccess::state(cell);
    // As in eager code, all reads of a cell share one node, so its gradient is the sum of theirs.
    const ValueId initial = graph_.cells[record.index].initial;
    NodeHandle node = gets_node_[initial]    ? VarAccess::node(values_[initial])
                      : cell->is_trainable() ? cell->leaf
                                             : NodeHandle();
    return VarAccess::make(VarAccess::tensor(detach(values_[record.assigned])), std::move(node), 0);
  }

  VarList run_instruction(const Instruction& instruction) {
    const TrackingScope tracking(is_tracking() && instruction.tracking);
    Attributes attributes = instruction.attributes;
    for (const LateAttribute& late : instruction.late) {
      const Var& numbers = values_[late.value];
      attributes = attributes.changed([&](const Fields& fields) {
        Integers& list = *std::get<Integers*>(fields[late.slot].member);
        list = is_symbolic(numbers) ? IntegersAccess::with_late(numbers_in(list), numbers) : Integers(numbers);
      });
    }
    const bool donates = has(instruction.op->traits, Traits::updates_first_input) && uses_[instruction.inputs[0]] == 1;
    Inputs inputs{};
    for (int i = donates ? 1 : 0; i < instruction.inputs.size(); ++i) inputs.push_back(values_[instruction.inputs[i]]);
    if (donates) return {apply_to(std::move(values_[instruction.inputs[0]]), *instruction.op, inputs, attributes)};
    VarList results = apply_all(*instruction.op, inputs, attributes);
    if (results.size() != instruction.result_count)
      fail("{} gave {} results, not {}", instruction.op->name, results.size(), instruction.result_count);
    return results;
  }

  const GraphData& graph_;
  std::vector<int> uses_;
  std::vector<Var> values_;
  std::vector<bool> gets_node_;
};

std::vector<const CellRecord*> cells_to_write(const GraphData& graph, std::span<const ValueId> wanted,
                                              Effects effects) {
  std::vector<const CellRecord*> cells;
  std::vector<int> uses;
  for (const CellRecord& record : graph.cells) {
    if (record.assigned == no_value || effects == Effects::none) continue;
    if (effects == Effects::draws) {
      if (record.cell->kind != CellKind::generator) continue;
      if (uses.empty()) uses = graph.count_uses(wanted);
      if (uses[record.initial] == 0) continue;
    }
    cells.push_back(&record);
  }
  return cells;
}

}  // namespace

std::vector<Var> replay(const GraphData& graph, std::span<const Var> arguments, std::span<const ValueId> wanted,
                        Effects effects, std::span<const ValueId> differentiated) {
  const std::vector<const CellRecord*> written = cells_to_write(graph, wanted, effects);
  std::vector<ValueId> roots = effects == Effects::all ? graph.effects() : std::vector<ValueId>();
  roots.insert(roots.end(), wanted.begin(), wanted.end());
  for (const CellRecord* record : written) roots.push_back(record->assigned);

  Replay values(graph, roots);
  values.feed(arguments);
  values.run(differentiated);

  std::vector<Var> results;
  for (const ValueId value : wanted) results.push_back(values[value]);
  for (const CellRecord* record : written) record->cell->require_fit(values[record->assigned]);
  for (const CellRecord* record : written) CellAccess::state(record->cell).assign(values[record->assigned]);
  if (thread_context.recording != nullptr) thread_context.recording->note_nested(graph);
  return results;
}

}  // namespace lacuna::detail
