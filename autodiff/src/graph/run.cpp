#include "autodiff/src/graph/run.hpp"

#include <unordered_set>

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/transaction.hpp"

namespace lacuna::detail {
namespace {

// All at one moment, so that a run never sees half of another thread's update. A recording reads no values.
VarList present_cells(const GraphData& graph) {
  VarList cells;
  if (thread_context.recording != nullptr) return cells;
  const CellList list = graph.cell_list();
  auto values = Transaction::read_together(list);
  for (int i = 0; i < list.size(); ++i) cells.push_back(read_of(*list[i], std::move(values[i])));
  return cells;
}

class AliasingReplay final : public Replay {
 public:
  AliasingReplay(const GraphData& graph, std::vector<ValueId> roots, std::span<const Var> cells,
                 std::span<const ValueId> aliased)
      : Replay(graph, std::move(roots), cells), aliased_(aliased.begin(), aliased.end()) {}

 private:
  void mapped(ValueId value, Var& var) override {
    if (!aliased_.empty() && aliased_.contains(value)) var = fresh_alias(var);
  }

  std::unordered_set<ValueId> aliased_;
};

std::vector<const CellRecord*> cells_to_write(const GraphData& graph, std::span<const ValueId> wanted,
                                              Changes changes) {
  std::vector<const CellRecord*> cells;
  std::vector<int> uses;
  for (const CellRecord& record : graph.cells) {
    if (record.assigned == no_value) continue;
    if (changes == Changes::draws) {
      if (record.cell->kind != CellKind::generator) continue;
      if (uses.empty()) uses = graph.count_uses(wanted);
      if (uses[record.initial] == 0) continue;
    }
    cells.push_back(&record);
  }
  return cells;
}

}  // namespace

std::vector<Var> run_graph(const GraphData& graph, VarList arguments, std::span<const ValueId> wanted, Changes changes,
                           std::span<const ValueId> differentiated) {
  const std::vector<const CellRecord*> written = cells_to_write(graph, wanted, changes);
  std::vector<ValueId> roots(wanted.begin(), wanted.end());
  for (const CellRecord* record : written) roots.push_back(record->assigned);
  const VarList cells = present_cells(graph);
  AliasingReplay run(graph, changes == Changes::all ? graph.with_effects(roots) : roots, cells, differentiated);
  for (int i = 0; i < arguments.size(); ++i) {
    const ValueId value = graph.placeholders[i];
    if (!run.needs(value) || arguments[i].has_value()) continue;
    fail("Graph: the placeholder \"{}\", {}, is needed and has no feed", graph.names[value],
         to_string(graph.values[value].spec));
  }

  const VarList values = run.run(std::move(arguments));
  const Var* assigned = values.begin() + wanted.size();
  // A recording notes each assignment at once, so all are checked first.
  for (std::size_t i = 0; i < written.size(); ++i) written[i]->cell->require_fit(assigned[i]);
  Transaction transaction;
  for (std::size_t i = 0; i < written.size(); ++i) CellAccess::state(written[i]->cell).assign(assigned[i]);
  transaction.commit();
  if (thread_context.recording != nullptr) thread_context.recording->note_nested(graph);
  return {values.begin(), assigned};
}

}  // namespace lacuna::detail
