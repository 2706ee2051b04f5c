#pragma once

#include <unordered_set>

#include "autodiff/src/engine/rollback.hpp"

namespace lacuna::detail {

/// A Rollback of whichever cells this thread assigns while it is alive. One inside another leaves that to the outer.
class Journal {
 public:
  /// Called before each assignment.
  void note(const State& state) {
    if (noted_.insert(CellAccess::cell(state)).second) rollback_.keep(state);
  }

 private:
  std::unordered_set<std::shared_ptr<Cell>> noted_;
  Rollback rollback_;
  Override<Journal*> active_{thread_context.journal, thread_context.journal != nullptr ? thread_context.journal : this};
};

}  // namespace lacuna::detail
