#pragma once

#include <exception>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ir/cell.hpp"

namespace lacuna::detail {

/// Puts cells back as they were if an exception ends its scope, as a compiled step does by writing them last.
class Rollback {
 public:
  Rollback() = default;
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback() {
    if (std::uncaught_exceptions() == exceptions_) return;
    for (auto& [cell, value] : earlier_) cell->store(std::move(value));
  }

  /// The state must outlive this. A recording writes no cell, so there is nothing to keep then.
  void keep(const State& state) {
    if (thread_context.recording != nullptr) return;
    Cell* cell = CellAccess::cell(state).get();
    earlier_.emplace_back(cell, cell->load());
  }

 private:
  int exceptions_ = std::uncaught_exceptions();
  SmallVector<std::pair<Cell*, Tensor>, 32> earlier_;
};

}  // namespace lacuna::detail
