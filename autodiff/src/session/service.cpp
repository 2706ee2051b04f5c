#include "autodiff/src/session/service.hpp"

#include <algorithm>

#include "autodiff/src/compile/weight_layouts.hpp"
#include "core/src/pool_allocator.hpp"

namespace lacuna::detail {
namespace {

std::shared_ptr<Snapshot> snapshot_of(std::span<const std::shared_ptr<Cell>> cells) {
  auto snapshot = std::allocate_shared<Snapshot>(PoolAllocator<Snapshot>());
  for (const std::shared_ptr<Cell>& cell : cells) snapshot->cells.push_back(cell.get());
  const CellList order = in_locking_order(snapshot->cells);
  const CellLocks locks(order);
  for (const Cell* cell : snapshot->cells) {
    snapshot->versions.push_back(cell->version());
    snapshot->values.push_back(locks.value(*cell));
  }
  return snapshot;
}

}  // namespace

bool Snapshot::is_current() const { return std::ranges::equal(versions, cells, {}, {}, &Cell::version); }

Workspace& Service::lend() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    // Room for all, so that taking one back cannot fail.
    if (idle_.capacity() <= workspaces_.size()) idle_.reserve(2 * workspaces_.size() + 1);
    return workspaces_.emplace_back();
  }
  Workspace& workspace = *idle_.back();
  idle_.pop_back();
  return workspace;
}

void Service::take_back(Workspace& workspace) noexcept {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&workspace);
}

std::vector<int> Service::enrol(const GraphData& graph, std::span<const int> cells_by_columns) {
  const std::scoped_lock lock(mutex_);
  std::vector<StateCell>& state = state_cells_ ? *state_cells_ : state_cells_.emplace();
  std::vector<int> slots;
  for (const CellRecord& record : graph.cells) {
    Cell* cell = record.cell.get();
    if (!slots_.contains(cell)) {
      cells_.push_back(record.cell);
      slots_[cell] = static_cast<int>(cells_.size()) - 1;
    }
    const int slot = slots.emplace_back(slots_[cell]);
    if (record.assigned == no_value || std::ranges::count(state, slot, &StateCell::slot) > 0) continue;
    std::string name = cell->name;
    for (int number = 2; std::ranges::count(state, name, &StateCell::name) > 0; ++number)
      name = fmt::format("{}_{}", cell->name, number);
    state.push_back({slot, std::move(name), cell});
  }
  for (const int cell : cells_by_columns) {
    if (slots_by_columns_.insert(slots[cell]).second) latest_ = nullptr;
  }
  return slots;
}

std::optional<std::vector<Service::StateCell>> Service::state_cells() {
  const std::scoped_lock lock(mutex_);
  return state_cells_;
}

void Service::refresh(Workspace& workspace) {
  const std::scoped_lock lock(mutex_);
  if (!latest_ || latest_->cells.size() < std::ssize(cells_) || !latest_->is_current()) {
    std::shared_ptr<Snapshot> snapshot = snapshot_of(cells_);
    snapshot->by_columns.resize(snapshot->values.size());
    for (const int slot : slots_by_columns_) snapshot->by_columns[slot] = copy_by_columns(snapshot->values[slot]);
    latest_ = std::move(snapshot);
    // Otherwise each session that has fallen silent would keep another version of the weights alive.
    for (Workspace& other : workspaces_) {
      if (const std::unique_lock resting(other.in_use, std::try_to_lock); resting) other.snapshot = nullptr;
    }
  }
  workspace.snapshot = latest_;
}

}  // namespace lacuna::detail
