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

  /// The value itself, which other threads cannot read or replace meanwhile.
  struct Locked {
    std::unique_lock<ForkSafeMutex> lock;
    Tensor* value;
  };
  Locked lock() { return {std::unique_lock(mutex_), &value_}; }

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

 private:
  mutable ForkSafeMutex mutex_;
  Tensor value_;
};

struct CellAccess {
  static const std::shared_ptr<Cell>& cell(const State& state) { return state.cell_; }
  static State state(std::shared_ptr<Cell> cell) { return State(std::move(cell)); }
  static Parameter parameter(std::shared_ptr<Cell> cell) { return Parameter(std::move(cell)); }
};

}  // namespace lacuna::detail
