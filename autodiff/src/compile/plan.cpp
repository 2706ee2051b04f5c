#include "autodiff/src/compile/plan.hpp"

#include "autodiff/src/compile/passes.hpp"
#include "autodiff/src/engine/apply.hpp"
#include "lacuna/core/threads.hpp"

namespace lacuna::detail {

Plan::Plan(GraphData recorded) : Executable(optimized(std::move(recorded))) {
  for (const ValueId result : graph().results) results_.push_back(export_of(result));
  std::vector<bool> is_rewritten(graph().values.size());
  for (const Step& step : std::span(steps_).subspan(first_rewrite_)) {
    for (const ValueId result : step.results) is_rewritten[result] = true;
  }
  for (const CellRecord& record : graph().cells) {
    if (record.assigned == no_value || is_rewritten[record.assigned]) continue;
    assignments_.emplace_back(record.cell.get(), export_of(record.assigned));
  }
  tensors_.resize(outsides_.size());
  num_threads();  // A bad setting must not first throw in a rewrite.
}

void Plan::bind(std::span<const Var> arguments) {
  for (std::size_t i = 0; i < outsides_.size(); ++i) {
    const ValueRecord& record = graph().values[outsides_[i].owner];
    Tensor& tensor = tensors_[i];
    if (record.source == Source::result) {
      tensor = Tensor::empty(record.spec.shape, record.spec.dtype);
    } else if (record.source == Source::constant) {
      tensor = graph().constants[record.index];
    } else if (record.source == Source::cell) {
      tensor = graph().cells[record.index].cell->load();
    } else {
      tensor = arguments[record.index].value().contiguous();
    }
    // A constant was planned with its own layout, and anything else as if it began its buffer.
    outsides_[i].point_at(record.source == Source::constant ? tensor.view().base() : tensor.view().bytes());
  }
}

Tensor Plan::exported(const Export& value) const {
  const Tensor& whole = tensors_[value.outside];
  if (value.layout == nullptr) return whole;
  const bool is_constant = graph().values[outsides_[value.outside].owner].source == Source::constant;
  const std::int64_t start = is_constant ? 0 : whole.view().layout().offset();
  return TensorAccess::view_of(whole, {value.layout->shape(), value.layout->strides(), start + value.layout->offset()});
}

// A cell's next value goes over its old one if nothing else holds that, and otherwise to the buffer that `bind` gave
// it.
void Plan::run_rewrite(int position) {
  const Step& step = steps_[position];
  SmallVector<Cell::Locked, 4> cells;
  for (int i = 0; i < step.results.size(); ++i) {
    const ValueId input = schedule_.stages[position].inputs[i].value;
    const Tensor& current = *cells.emplace_back(graph().cells[graph().values[input].index].cell->lock()).value;
    Tensor& old = tensors_[outside_of(input)];
    if (TensorAccess::identity(old) != TensorAccess::identity(current)) continue;
    old = {};
    if (!TensorAccess::is_writable(current)) continue;
    const int next = outside_of(step.results[i]);
    tensors_[next] = current;
    outsides_[next].point_at(current.view().bytes());
  }
  run_step(position, step.inputs, step.outputs, nullptr);
  for (int i = 0; i < cells.size(); ++i) std::swap(*cells[i].value, tensors_[outside_of(step.results[i])]);
}

void Plan::run(std::span<const Var> arguments, std::byte* arena, decltype(Leaves::vars)& results, Profile* profile) {
  // The plan must not keep a caller's tensors alive, or shared, between calls.
  struct Release {
    std::vector<Tensor>& tensors;
    ~Release() {
      for (Tensor& tensor : tensors) tensor = {};
    }
  } const release{tensors_};

  bind_arena(arena);
  bind(arguments);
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
