#include "autodiff/src/engine/transaction.hpp"

namespace lacuna::detail {

void Transaction::Draft::run_on(Tensor& target) const {
  const TensorRef elements = target.mutable_ref();
  SmallVector<const TensorView*, 4> inputs{&elements};
  for (const Tensor& other : others) inputs.push_back(&other.view());
  op->kernel({inputs, {}}, std::array{&elements});
}

void Transaction::commit() {
  if (outer_ != nullptr) {
    // The later value of a cell wins a merge, which needs no memory.
    drafts_.merge(outer_->drafts_);
    drafts_.swap(outer_->drafts_);
  } else {
    CellList cells;
    for (const auto& entry : drafts_) cells.push_back(entry.second.cell.get());
    const CellLocks locks(cells);
    // Copying a value that others hold may fail, so that comes before any change.
    for (const auto& [cell, draft] : drafts_) {
      if (draft.op != nullptr) locks.changed(*draft.cell).mutable_ref();
    }
    for (auto& [cell, draft] : drafts_) {
      Tensor& value = locks.changed(*draft.cell);
      draft.op != nullptr ? draft.run_on(value) : std::swap(value, draft.value);
    }
  }
  drafts_.clear();
}

const Tensor* Transaction::draft_of(const Cell& cell) {
  for (Transaction* open = thread_context.transaction; open != nullptr; open = open->outer_) {
    const auto found = open->drafts_.find(&cell);
    if (found == open->drafts_.end()) continue;
    Draft& draft = found->second;
    if (draft.op != nullptr) {
      draft.run_on(draft.value = cell.load());
      draft.op = nullptr;
    }
    return &draft.value;
  }
  return nullptr;
}

Tensor Transaction::read(const Cell& cell) {
  const Tensor* draft = draft_of(cell);
  return draft != nullptr ? *draft : cell.load();
}

SmallVector<Tensor, 16> Transaction::read_together(std::span<Cell* const> cells) {
  SmallVector<Tensor, 16> values;
  values.reserve(static_cast<int>(cells.size()));
  for (const Cell* cell : cells) draft_of(*cell);  // One that waits for its op takes the cell's lock.
  const CellList order = in_locking_order(cells);
  const CellLocks locks(order);
  for (const Cell* cell : cells) {
    const Tensor* draft = draft_of(*cell);
    values.push_back(draft != nullptr ? *draft : locks.value(*cell));
  }
  return values;
}

void Transaction::write(const std::shared_ptr<Cell>& cell, Tensor value) {
  if (thread_context.transaction == nullptr) return cell->store(std::move(value));
  thread_context.transaction->drafts_.insert_or_assign(cell.get(), Draft{cell, Cell::storable(std::move(value))});
}

void Transaction::rewrite(State& state, const Op& op, const Inputs& others) {
  const std::shared_ptr<Cell>& cell = CellAccess::cell(state);
  if (thread_context.recording != nullptr || thread_context.observer != nullptr || draft_of(*cell) != nullptr)
    return state.assign(apply_to(state, op, others));
  Draft draft{cell, {}, &op};
  for (int i = 0; i < others.size(); ++i) draft.others.push_back(Cell::storable(elements_of(detach(others[i]))));
  const TensorView shape_alone(nullptr, cell->spec.dtype, Layout(cell->spec.shape));
  SmallVector<const TensorView*, 4> inputs{&shape_alone};
  for (const Tensor& other : draft.others) inputs.push_back(&other.view());
  Specs results;
  with_context(op.name, [&] { op.infer({inputs, {}, false}, results); });
  Transaction alone;
  alone.drafts_.emplace(cell.get(), std::move(draft));
  alone.commit();
}

}  // namespace lacuna::detail
