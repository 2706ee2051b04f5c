#pragma once

#include <list>

#include "autodiff/src/compile/recordings.hpp"
#include "core/src/pool.hpp"

namespace lacuna::detail {

/// The plans for the signatures that a caller has met lately, with one arena, as only one runs at a time.
class PlanSet {
 public:
  struct Entry {
    explicit Entry(std::shared_ptr<const Recorded> source) : recorded(std::move(source)), plan(recorded->graph) {}

    std::shared_ptr<const Recorded> recorded;
    Plan plan;
    /// Where a session keeps each of the graph's cells.
    std::optional<std::vector<int>> slots;
  };

  /// Plans it if there is none, and makes the arena large enough.
  Entry& entry_for(Recordings& recordings, Invoker invoker, const NestedValues& arguments);
  std::byte* arena() const { return arena_.data(); }

 private:
  std::list<Entry> entries_;  // The latest used first.
  Scratch<std::byte> arena_;
  std::int64_t arena_bytes_ = 0;
};

}  // namespace lacuna::detail
