#include "autodiff/src/engine/closure.hpp"

#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna::detail {
namespace {

// It is only ever on the tape, between a body's argument and what that stands for.
constexpr Op argument_op{
    .name = "a body's argument",
    .inputs = {1, 2},
    .gradient =
        [](Backward&) {
          fail(
              "a gradient that is taken inside a body cannot go on through its argument or state; take it outside, "
              "or detach that value");
        },
};

Var standing_for(std::span<const Var> sources, const Var& stand_in) {
  VarList results{VarAccess::tensor(stand_in)};
  if (std::ranges::any_of(sources, &Var::is_tracked)) add_to_tape(argument_op, Inputs(sources), {}, results);
  return results[0];
}

}  // namespace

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

VarList Trace::record(std::span<const Var> examples, const ListFunction& function) {
  Recording recording(Recording::Scope::body);
  VarList placeholders;
  for (const Var& example : examples) {
    placeholders.push_back(standing_for({&example, 1}, recording.placeholder(spec_of(example))));
  }
  VarList results = function(placeholders);
  recording.refuse_local_cells();
  graph_ = recording.finish(results);
  captures_ = recording.captures();
  return results;
}

Trace::Trace(std::string_view caller, std::span<const Var> examples, const ListFunction& function, int states) {
  const unsigned looks = thread_context.tape_looks;
  VarList results = with_context(caller, [&] { return record(examples, function); });
  // Later steps may have states that depend on more, which only a look at the tape can tell. A body that looks is
  // recorded as those steps too.
  bool goes_on = is_tracking() && looks != thread_context.tape_looks;
  for (VarList later(examples); goes_on && std::ranges::any_of(std::span(results).first(states), &Var::is_tracked);) {
    goes_on = false;
    for (int i = 0; i < states; ++i) {
      goes_on = goes_on || (results[i].is_tracked() && !later[i].is_tracked());
      later[i] = standing_for(std::array{later[i], results[i]}, later[i]);
    }
    results = with_context(caller, [&] { return record(later, function); });
  }
  for (const Var& result : results) {
    tracked_.push_back(result.is_tracked());
    gives_losses_ = gives_losses_ || VarAccess::origin(result);
  }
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
