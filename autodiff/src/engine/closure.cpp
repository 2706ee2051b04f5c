#include "autodiff/src/engine/closure.hpp"

#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna::detail {

Closure close_over(Recording::Scope scope, std::span<const Spec> parameters, const ListFunction& function,
                   std::span<const Var> captured) {
  Recording recording(scope);
  VarList placeholders;
  for (const Spec& spec : parameters) placeholders.push_back(recording.placeholder(spec));
  for (const Var& value : captured) recording.value_of(value);
  VarList results = function(placeholders);
  if (results.empty()) results.push_back(Tensor::zeros({}, DType::boolean));
  GraphData body = recording.finish(results);
  return {std::move(body), recording.captures()};
}

Trace::Trace(std::string_view caller, std::span<const Var> examples, const ListFunction& function) {
  with_context(caller, [&] {
    Recording recording(Recording::Scope::body);
    VarList placeholders;
    for (const Var& example : examples) {
      const Var placeholder = recording.placeholder(spec_of(example));
      placeholders.push_back(example.is_tracked() ? fresh_alias(placeholder) : placeholder);
    }
    const VarList results = function(placeholders);
    gives_losses_ = std::ranges::any_of(results, [](const Var& result) { return bool(VarAccess::origin(result)); });
    recording.refuse_local_cells();
    graph_ = recording.finish(results);
    captures_ = recording.captures();
  });
  for (const CellRecord& record : graph_.cells) {
    const State cell = CellAccess::state(record.cell);
    cell_values_.push_back(cell);
    if (record.assigned != no_value) assigned_.push_back(cell);
  }
}

VarList Trace::operator()(std::span<const Var> arguments, std::span<const Var> carried) const {
  VarList cells = cell_values_;
  auto next = carried.begin();
  for (int i = 0; i < cells.size() && next != carried.end(); ++i) {
    const CellRecord& record = graph_.cells[i];
    if (record.assigned == no_value) continue;
    cells[i] = record.cell->kind == CellKind::parameter ? read_as(*next, cells[i]) : *next;
    ++next;
  }
  VarList all(arguments);
  all.append(captures_);
  VarList results = replay(graph_, std::move(all), graph_.outliving(), Effects::keep, cells);
  // Gradients stop at a cell.
  for (Var& value : std::span(results).subspan(result_count())) {
    if (is_floating(value.dtype())) value = detach(value);
  }
  return results;
}

}  // namespace lacuna::detail
