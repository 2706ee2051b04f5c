#pragma once

#include <atomic>
#include <mutex>

#include "autodiff/src/ir/op.hpp"
#include "core/src/forks.hpp"
#include "lacuna/autodiff/state.hpp"

namespace lacuna::detail {

enum class CellKind : std::uint8_t {
  state,
  parameter,
  /// An Rng's key, which `Graph::run` advances although it changes no other cell.
  generator,
};

/// "state", "parameter" or "generator".
std::string_view to_string(CellKind kind);

/// What the copies of a State share.
struct Cell {
  Cell(std::string cell_name, const Tensor& initial, CellKind cell_kind);

  /// The value is always contiguous and never borrowed.
  Tensor load() const;
  /// Trusts that the dtype and shape are right.
  void store(Tensor value);

  /// It grows with each change of the value.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  /// Throws unless the cell can take the value.
  void require_fit(const Var& value) const;
  /// The value in a form that `store` need not copy.
  static Tensor storable(Tensor value);

  bool is_trainable() const { return kind == CellKind::parameter && !frozen.load(std::memory_order_relaxed); }

  const std::string name;
  const Spec spec;
  const CellKind kind;
  const NodeHandle leaf;  // Only a parameter has one.
  std::atomic<bool> frozen{false};
  /// Whether the user has been told that `Graph::run` does not assign it.
  std::atomic<bool> is_reported{false};

 private:
  friend class CellLocks;

  mutable ForkSafeMutex mutex_;
  Tensor value_;
  std::atomic<std::uint64_t> version_{0};
};

/// What reading the cell gives when it holds `value`: a Var that is tracked if the cell is being trained.
Var read_of(const Cell& cell, Tensor value);

using CellList = SmallVector<Cell*, 16>;

/// Each cell once, in the one order in which all threads lock them, so that none waits for ever.
CellList in_locking_order(std::span<Cell* const> cells);

/// Holds several cells, so that no other thread sees some of them before a change and some after it.
class CellLocks {
 public:
  /// The list is in locking order, and outlives this.
  explicit CellLocks(std::span<Cell* const> cells) : cells_(cells) {
    for (Cell* cell : cells_) cell->mutex_.lock();
  }
  CellLocks(const CellLocks&) = delete;
  CellLocks& operator=(const CellLocks&) = delete;
  ~CellLocks() {
    for (Cell* cell : cells_) cell->mutex_.unlock();
  }

  // These two take one of the held cells.
  const Tensor& value(const Cell& cell) const { return cell.value_; }
  /// The value, to be replaced or written.
  Tensor& changed(Cell& cell) const {
    cell.version_.store(cell.version() + 1, std::memory_order_relaxed);
    return cell.value_;
  }

 private:
  std::span<Cell* const> cells_;
};

struct CellAccess {
  static const std::shared_ptr<Cell>& cell(const State& state) { return state.cell_; }
  static State state(std::shared_ptr<Cell> cell) { return State(std::move(cell)); }
  static Parameter parameter(std::shared_ptr<Cell> cell) { return Parameter(std::move(cell)); }
};

}  // namespace lacuna::detail
