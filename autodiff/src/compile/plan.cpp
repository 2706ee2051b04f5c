#include "autodiff/src/compile/plan.hpp"

#include "autodiff/src/compile/weight_layouts.hpp"
#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/transaction.hpp"
#include "lacuna/core/threads.hpp"

namespace lacuna::detail {

// The plan must not keep a caller's tensors alive, or shared, between calls.
class Plan::Release {
 public:
  explicit Release(Plan& plan) : plan_(plan) {}
  Release(const Release&) = delete;
  Release& operator=(const Release&) = delete;
  ~Release() {
    for (Tensor& tensor : plan_.owned_) tensor = {};
    for (Tensor& tensor : plan_.loaded_) tensor = {};
  }

 private:
  Plan& plan_;
};

Plan::Plan(std::shared_ptr<const GraphData> optimized_graph)
    : Executable(std::move(optimized_graph)), loaded_(graph().cells.size()), copies_(loaded_.size()) {
  for (const int cell : cells_by_columns()) copies_[cell].is_needed = true;
  for (const ValueId result : graph().results) results_.push_back(export_of(result));
  std::vector<bool> is_rewritten(graph().values.size());
  for (const Step& step : std::span(steps_).subspan(first_rewrite_)) {
    for (const ValueId result : step.results) is_rewritten[result] = true;
  }
  for (int i = 0; i < std::ssize(loaded_); ++i) {
    const CellRecord& record = graph().cells[i];
    to_loaded_.push_back({&loaded_[i], &loaded_[i]});
    if (record.assigned == no_value) continue;
    assigned_cells_.push_back(record.cell.get());
    if (!is_rewritten[record.assigned]) assignments_.emplace_back(i, export_of(record.assigned));
  }
  all_cells_ = in_locking_order(graph().cell_list());
  assigned_cells_ = in_locking_order(assigned_cells_);
  bound_.resize(outsides_.size());
  owned_.resize(outsides_.size());
  num_threads();  // A bad setting must not first throw in a rewrite.
}

void Plan::read_cells() {
  for (const int cell : cells_by_columns()) to_loaded_[cell].by_columns = nullptr;
  if (thread_context.transaction != nullptr) {
    std::ranges::move(Transaction::read_together(graph().cell_list()), loaded_.begin());
    return;
  }
  const CellLocks locks(all_cells_);
  for (std::size_t i = 0; i < loaded_.size(); ++i) loaded_[i] = locks.value(*graph().cells[i].cell);
  for (const int cell : cells_by_columns()) {
    Copy& copy = copies_[cell];
    const std::uint64_t version = graph().cells[cell].cell->version();
    if (!copy.by_columns.has_value() || copy.version != version) copy = {true, version, copy_by_columns(loaded_[cell])};
    to_loaded_[cell].by_columns = &copy.by_columns;
  }
}

void Plan::bind(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena) {
  bind_arena(arena);
  for (std::size_t i = 0; i < outsides_.size(); ++i) {
    const ValueRecord& record = graph().values[outsides_[i].owner];
    if (record.source == Source::result) owned_[i] = Tensor::empty(record.spec.shape, record.spec.dtype);
    if (record.source == Source::placeholder) owned_[i] = arguments[record.index].value().contiguous();
    bound_[i] = record.source == Source::constant ? &graph().constants[record.index]
                : record.source == Source::cell   ? cells[record.index].before
                                                  : &owned_[i];
    if (record.source == Source::cell && copies_[record.index].is_needed) {
      const Tensor* given = cells[record.index].by_columns;
      bound_[i] = given != nullptr ? given : &(owned_[i] = copy_by_columns(*bound_[i]));
    }
    // A constant was planned with its own layout, and anything else as if it began its buffer.
    const TensorView& view = bound_[i]->view();
    outsides_[i].point_at(record.source == Source::constant ? view.base() : view.bytes());
  }
}

Tensor Plan::exported(const Export& value) const {
  const Tensor& whole = *bound_[value.outside];
  if (value.layout == nullptr) return whole;
  const bool is_constant = graph().values[outsides_[value.outside].owner].source == Source::constant;
  const std::int64_t start = is_constant ? 0 : whole.view().layout().offset();
  return TensorAccess::view_of(whole, {value.layout->shape(), value.layout->strides(), start + value.layout->offset()});
}

// All that can fail, which comes before the first cell is written.
Plan::Updates Plan::compute(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena,
                            Results& results) {
  bind(cells, arguments, arena);
  run_steps(nullptr);
  for (const Export& result : results_) results.emplace_back(exported(result));
  Updates updates;
  for (const auto& assignment : assignments_) updates.push_back(Cell::storable(exported(assignment.second)));
  return updates;
}

void Plan::write(std::span<const Binding> cells, Updates& updates) {
  for (int position = first_rewrite_; position < std::ssize(steps_); ++position) run_rewrite(position, cells);
  for (int i = 0; i < updates.size(); ++i) std::swap(*cells[assignments_[i].first].after, updates[i]);
}

// A cell's next value goes over its old one if nothing else holds that, and otherwise to the buffer that `bind` gave
// it.
void Plan::run_rewrite(int position, std::span<const Binding> cells) {
  const Step& step = steps_[position];
  const auto cell_of = [&](int result) {
    return graph().values[schedule_.stages[position].inputs[result].value].index;
  };
  for (int i = 0; i < step.results.size(); ++i) {
    const Tensor* before = cells[cell_of(i)].before;
    const Tensor* current = cells[cell_of(i)].after;
    if (TensorAccess::identity(*before) != TensorAccess::identity(*current)) continue;
    if (before != current) loaded_[cell_of(i)] = {};
    if (!TensorAccess::is_writable(*current)) continue;
    const int next = outside_of(step.results[i]);
    owned_[next] = *current;
    outsides_[next].point_at(current->view().bytes());
  }
  run_step(position, step.inputs, step.outputs, nullptr);
  for (int i = 0; i < step.results.size(); ++i)
    std::swap(*cells[cell_of(i)].after, owned_[outside_of(step.results[i])]);
}

void Plan::run(std::span<const Var> arguments, std::byte* arena, Results& results) {
  const Release release(*this);
  read_cells();
  Updates updates = compute(to_loaded_, arguments, arena, results);
  if (thread_context.transaction != nullptr) {
    write(to_loaded_, updates);
    for (std::size_t i = 0; i < loaded_.size(); ++i) {
      if (graph().cells[i].assigned != no_value) Transaction::write(graph().cells[i].cell, loaded_[i]);
    }
    return;
  }
  SmallVector<Binding, 32> to_cells(to_loaded_);
  const CellLocks locks(assigned_cells_);
  for (int i = 0; i < to_cells.size(); ++i) {
    if (graph().cells[i].assigned != no_value) to_cells[i].after = &locks.changed(*graph().cells[i].cell);
  }
  write(to_cells, updates);
}

void Plan::run_on(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena, Results& results) {
  const Release release(*this);
  Updates updates = compute(cells, arguments, arena, results);
  write(cells, updates);
}

Profile Plan::measure(std::span<const Var> arguments, std::byte* arena, std::span<const Binding> cells) {
  // Each step's best time counts, since the first run is cold and any may be interrupted.
  constexpr int runs = 5;
  const Release release(*this);
  if (cells.empty()) read_cells();
  Profile best;
  for (int run = 0; run < runs; ++run) {
    Profile latest;
    bind(cells.empty() ? to_loaded_ : cells, arguments, arena);
    run_steps(&latest);
    for (std::size_t i = 0; i < best.steps.size(); ++i)
      latest.steps[i].seconds = std::min(latest.steps[i].seconds, best.steps[i].seconds);
    best = std::move(latest);
  }
  for (const Profile::Step& step : best.steps) best.seconds += step.seconds;
  best.arena_bytes = arena_bytes();
  return best;
}

}  // namespace lacuna::detail
