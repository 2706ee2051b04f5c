#include "autodiff/src/engine/transaction.hpp"

namespace lacuna::detail {

void Transaction::commit() {
  if (outer_ != nullptr) {
    // The later value of a cell wins a merge, which needs no memory.
    drafts_.merge(outer_->drafts_);
    drafts_.swap(outer_->drafts_);
  } else {
    CellList cells;
    for (const auto& entry : drafts_) cells.push_back(entry.second.cell.get());
    const CellLocks locks(cells);
    for (auto& entry : drafts_) std::swap(locks.changed(*entry.second.cell), entry.second.value);
  }
  drafts_.clear();
}

const Tensor* Transaction::draft_of(const Cell& cell) {
  for (const Transaction* open = thread_context.transaction; open != nullptr; open = open->outer_) {
    if (const auto found = open->drafts_.find(&cell); found != open->drafts_.end()) return &found->second.value;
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

}  // namespace lacuna::detail
