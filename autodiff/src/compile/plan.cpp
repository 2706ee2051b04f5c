#include "autodiff/src/compile/plan.hpp"

#include <algorithm>

#include "autodiff/src/compile/rewrites.hpp"
#include "autodiff/src/compile/simplify.hpp"
#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "lacuna/core/threads.hpp"

namespace lacuna::detail {

Plan::Plan(GraphData graph, std::vector<ValueId> results)
    : graph_(std::move(graph)), views_(graph_.values.size()), outside_positions_(graph_.values.size(), -1) {
  schedule_ = make_schedule(graph_, simplify(graph_, results));
  std::vector<ValueId> outliving = results;
  for (const CellRecord& record : graph_.cells) {
    if (record.assigned != no_value) outliving.push_back(record.assigned);
    frozen_.emplace_back(record.cell.get(), record.cell->frozen.load());
  }
  const int rewrites = move_rewrites_last(graph_, schedule_, outliving);
  first_rewrite_ = static_cast<int>(schedule_.stages.size()) - rewrites;
  storage_ = plan_storage(graph_, schedule_, outliving);

  for (const Stage& stage : schedule_.stages) steps_.push_back(make_step(stage));
  for (const ValueId result : results) results_.push_back(export_of(result));
  std::vector<bool> is_rewritten(graph_.values.size());
  for (const Step& step : std::span(steps_).last(rewrites)) {
    for (const ValueId result : step.results) is_rewritten[result] = true;
  }
  for (const CellRecord& record : graph_.cells) {
    if (record.assigned == no_value || is_rewritten[record.assigned]) continue;
    assignments_.emplace_back(record.cell.get(), export_of(record.assigned));
  }
  num_threads();  // A bad setting must not first throw in a rewrite.
}

Plan::Outside& Plan::outside_for(ValueId value) {
  const ValueId owner = home_of(value).owner;
  if (outside_positions_[owner] < 0) {
    outside_positions_[owner] = static_cast<int>(outsides_.size());
    outsides_.push_back({owner});
  }
  return outsides_[outside_positions_[owner]];
}

TensorRef* Plan::view_of(ValueId value) {
  std::unique_ptr<TensorRef>& view = views_[value];
  if (view) return view.get();
  const Placement& placement = schedule_.placements[value];
  view = std::make_unique<TensorRef>(nullptr, graph_.values[value].spec.dtype, placement.layout);
  const Home::Kind kind = home_of(value).kind;
  if (kind == Home::Kind::given || kind == Home::Kind::fresh) outside_for(value).views.push_back(view.get());
  return view.get();
}

Plan::Export Plan::export_of(ValueId value) {
  const ValueId owner = outside_for(value).owner;
  const Layout& layout = schedule_.placements[value].layout;
  const bool is_whole = value == owner || (graph_.values[owner].source == Source::result && layout.is_contiguous() &&
                                           layout.shape() == graph_.values[owner].spec.shape);
  return {outside_positions_[owner], is_whole ? std::nullopt : std::optional(layout)};
}

Plan::Step Plan::make_step(const Stage& stage) {
  Step step;
  const auto add_output = [&](ValueId value) {
    step.results.push_back(value);
    step.outputs.push_back(view_of(value));
  };
  for (const Stage::Input& input : stage.inputs) step.inputs.push_back(view_of(input.value));
  const Instruction& first = graph_.instructions[stage.instructions[0]];
  if (!stage.fused) {
    for (int i = 0; i < first.result_count; ++i) add_output(first.first_result + i);
    return step;
  }

  const Shape& shape = graph_.values[first.first_result].spec.shape;
  step.program = std::make_unique<kernels::Program>(shape);
  kernels::Program& program = *step.program;
  std::unordered_map<ValueId, kernels::Program::Slot> slots;
  for (const Stage::Input& input : stage.inputs) slots[input.value] = program.load(*view_of(input.value));
  for (const int position : stage.instructions) {
    const Instruction& instruction = graph_.instructions[position];
    const ValueId result = instruction.first_result;
    SmallVector<kernels::Program::Slot, kernels::max_operands> operands;
    for (const ValueId input : instruction.inputs) operands.push_back(slots.at(input));
    if (instruction.op->function) {
      slots[result] = program.compute(*instruction.op->function, operands, graph_.values[result].spec.dtype);
      if (home_of(result).kind == Home::Kind::nowhere) continue;
      program.store(slots[result]);
    } else {
      program.sum(operands[0], instruction.op == &mean_op ? static_cast<double>(shape.size()) : 1);
    }
    add_output(result);
  }
  program.finish();
  return step;
}

bool Plan::is_current() const {
  return std::ranges::all_of(frozen_, [](const auto& seen) { return seen.first->frozen == seen.second; });
}

void Plan::bind(std::span<const Var> arguments, std::byte* arena) {
  if (std::exchange(bound_arena_, arena) != arena) {
    for (ValueId value = 0; value < std::ssize(views_); ++value) {
      const Home& home = home_of(value);
      if (views_[value] && home.kind == Home::Kind::arena) views_[value]->rebase(arena + home.offset);
    }
  }
  for (Outside& outside : outsides_) {
    const ValueRecord& record = graph_.values[outside.owner];
    if (record.source == Source::result) {
      outside.tensor = Tensor::empty(record.spec.shape, record.spec.dtype);
    } else if (record.source == Source::constant) {
      outside.tensor = graph_.constants[record.index];
    } else if (record.source == Source::cell) {
      outside.tensor = graph_.cells[record.index].cell->load();
    } else {
      outside.tensor = arguments[record.index].value().contiguous();
    }
    // A constant was planned with its own layout, and anything else as if it began its buffer.
    const TensorView& whole = outside.tensor;
    for (TensorRef* view : outside.views)
      view->rebase(record.source == Source::constant ? whole.base() : whole.bytes());
  }
}

Tensor Plan::exported(const Export& value) const {
  const Outside& outside = outsides_[value.outside];
  if (!value.layout) return outside.tensor;
  const bool is_constant = graph_.values[outside.owner].source == Source::constant;
  const std::int64_t start = is_constant ? 0 : outside.tensor.view().layout().offset();
  return TensorAccess::view_of(outside.tensor,
                               {value.layout->shape(), value.layout->strides(), start + value.layout->offset()});
}

// A cell's next value goes over its old one if nothing else holds that, and otherwise to the buffer that `bind` gave
// it.
void Plan::run_rewrite(int position) {
  const Step& step = steps_[position];
  SmallVector<Cell::Locked, 4> cells;
  for (int i = 0; i < step.results.size(); ++i) {
    const ValueId input = schedule_.stages[position].inputs[i].value;
    const Tensor& current = *cells.emplace_back(graph_.cells[graph_.values[input].index].cell->lock()).value;
    Tensor& old = outside_for(input).tensor;
    if (TensorAccess::identity(old) != TensorAccess::identity(current)) continue;
    old = {};
    if (!TensorAccess::is_writable(current)) continue;
    outside_for(step.results[i]).tensor = current;
    views_[step.results[i]]->rebase(current.view().bytes());
  }
  run_step(position, step.inputs, step.outputs, nullptr);
  for (int i = 0; i < cells.size(); ++i) std::swap(*cells[i].value, outside_for(step.results[i]).tensor);
}

void Plan::run(std::span<const Var> arguments, std::byte* arena, decltype(Leaves::vars)& results, Profile* profile) {
  // The plan must not keep a caller's tensors alive, or shared, between calls.
  struct Release {
    std::vector<Outside>& outsides;
    ~Release() {
      for (Outside& outside : outsides) outside.tensor = {};
    }
  } const release{outsides_};

  bind(arguments, arena);
  run_steps(profile);
  if (profile != nullptr) return;

  // All that can fail comes before the first cell is written.
  for (const Export& result : results_) results.emplace_back(exported(result));
  SmallVector<Tensor, 32> updates;
  for (const auto& assignment : assignments_) updates.push_back(Cell::storable(exported(assignment.second)));
  for (int position = first_rewrite_; position < std::ssize(steps_); ++position) run_rewrite(position);
  for (int i = 0; i < updates.size(); ++i) assignments_[i].first->store(std::move(updates[i]));
}

}  // namespace lacuna::detail
