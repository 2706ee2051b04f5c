#include "autodiff/src/engine/replay.hpp"

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna::detail {
namespace {

class Copy final : public Rewriter {
 public:
  Copy(const GraphData& graph, std::vector<ValueId> roots, const Rewrite& rewrite)
      : Rewriter(graph, std::move(roots)), rewrite_(rewrite) {}

 private:
  VarList emit(Step& step) override { return rewrite_(step); }
  Var read(int cell) override { return Recording::current().read(graph().cells[cell].cell); }

  const Rewrite& rewrite_;
};

}  // namespace

VarList apply_step(Step& step) {
  if (!has(step.op().traits, Traits::updates_first_input))
    return apply_all(step.op(), Inputs(step.inputs), step.attributes);
  const Inputs others(std::span<const Var>(step.inputs).subspan(1));
  return {apply_to(std::move(step.inputs[0]), step.op(), others, step.attributes)};
}

VarList reissue_step(Step& step) {
  if (step.op().reissue == nullptr) return apply_step(step);
  VarList results =
      with_context(step.op().name, [&] { return step.op().reissue(step.inputs, step.attributes, step.uses); });
  results.resize(step.instruction.result_count);
  return results;
}

VarList Replay::emit(Step& step) {
  const TrackingScope tracking(is_tracking() && step.instruction.tracking);
  return reissue_step(step);
}

Var Replay::read(int cell) { return cells_.empty() ? Var(CellAccess::state(graph().cells[cell].cell)) : cells_[cell]; }

Var Replay::reread(const Var& assigned, const Var& initial) { return read_as(assigned, initial); }

VarList replay(const GraphData& graph, VarList arguments, std::span<const ValueId> wanted, Effects effects,
               std::span<const Var> cells) {
  std::vector<ValueId> roots(wanted.begin(), wanted.end());
  if (effects == Effects::keep) roots = graph.with_effects(std::move(roots));
  VarList values = Replay(graph, std::move(roots), cells).run(std::move(arguments));
  values.resize(static_cast<int>(wanted.size()));
  return values;
}

VarList Interpreter::operator()(VarList arguments) {
  VarList results = run(std::move(arguments));
  results.resize(static_cast<int>(graph().results.size()));
  return results;
}

GraphData rewritten(const GraphData& graph, const Rewrite& rewrite) {
  const TrackingScope constant(false);
  Recording recording;
  recording.data().values.reserve(graph.values.size());
  recording.data().instructions.reserve(graph.instructions.size());
  VarList placeholders;
  for (const ValueId value : graph.placeholders)
    placeholders.push_back(recording.placeholder(graph.values[value].spec));
  const VarList roots = Copy(graph, graph.with_effects(graph.outliving()), rewrite).run(std::move(placeholders));

  const Var* next = roots.begin() + graph.results.size();
  for (const CellRecord& record : graph.cells) {
    if (record.assigned != no_value) recording.write(record.cell, *next++);
  }
  return recording.finish(std::span(roots).first(graph.results.size()));
}

}  // namespace lacuna::detail
