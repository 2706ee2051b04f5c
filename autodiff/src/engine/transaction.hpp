#pragma once

#include <map>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ir/cell.hpp"
#include "core/src/pool_allocator.hpp"

namespace lacuna::detail {

/// Holds back this thread's assignments, which it alone sees until `commit` makes them all at once. So an exception
/// leaves the cells as they were, and no other thread sees half of the change, just as with a compiled step.
class Transaction {
 public:
  /// One inside another hands its assignments to that.
  void commit();

  /// The cell's value as this thread sees it.
  static Tensor read(const Cell& cell);
  /// The values of cells as they were at one moment. A cell may be listed twice.
  static SmallVector<Tensor, 16> read_together(std::span<Cell* const> cells);
  /// Assigns at once if no transaction is open. It trusts that the dtype and shape are right.
  static void write(const std::shared_ptr<Cell>& cell, Tensor value);
  /// Assigns the result of an op that updates its first input, which is the cell, and that may rewrite it. Unless
  /// something reads the cell before the commit, or holds its value, the op runs then and in place.
  static void rewrite(State& state, const Op& op, const Inputs& others);

 private:
  struct Draft {
    std::shared_ptr<Cell> cell;
    Tensor value;
    // In place of a value: an op that has yet to run on the cell's own.
    const Op* op = nullptr;
    SmallVector<Tensor, 2> others = {};

    void run_on(Tensor& target) const;
  };

  static const Tensor* draft_of(const Cell& cell);

  // In the order in which they must be locked.
  std::map<const Cell*, Draft, std::less<>, PoolAllocator<std::pair<const Cell* const, Draft>>> drafts_;
  Transaction* outer_ = thread_context.transaction;
  Override<Transaction*> open_{thread_context.transaction, this};
};

}  // namespace lacuna::detail
