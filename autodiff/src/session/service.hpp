#pragma once

#include <list>
#include <set>

#include "autodiff/src/compile/plan_set.hpp"

namespace lacuna::detail {

/// The values of a service's cells at one moment, by slot.
struct Snapshot {
  SmallVector<Cell*, 16> cells;
  SmallVector<std::uint64_t, 16> versions;
  SmallVector<Tensor, 16> values;
  SmallVector<Tensor, 16> by_columns;  ///< Copies of those that some plan reads so.

  /// Whether no cell has been assigned since. It writes nothing that other threads read, and takes no lock.
  bool is_current() const;
};

/// The plans and the arena of one session. They pass to another when it ends, so that a copy seldom has to plan.
struct alignas(storage_alignment) Workspace {
  ForkSafeMutex in_use;
  PlanSet plans;
  std::shared_ptr<const Snapshot> snapshot;
};

/// What a session shares with its copies: the recordings, a slot for each cell that they use, and the latest weights.
class Service {
 public:
  /// A cell that the function assigns.
  struct StateCell {
    int slot;
    std::string name;  ///< The cell's, with a number if several have it.
    Cell* cell;
  };

  explicit Service(std::shared_ptr<void> function) : recordings_(std::move(function), {}) {}

  Recordings& recordings() { return recordings_; }

  Workspace& lend();
  void take_back(Workspace& workspace) noexcept;

  /// The slot of each of the graph's cells, of which its plan reads some by columns.
  std::vector<int> enrol(const GraphData& graph, std::span<const int> cells_by_columns);
  /// Nothing before the first recording.
  std::optional<std::vector<StateCell>> state_cells();

  /// Gives a workspace, which the caller holds, the present values of all cells that have a slot.
  void refresh(Workspace& workspace);

 private:
  Recordings recordings_;
  ForkSafeMutex mutex_;  // For all that follows.
  std::vector<std::shared_ptr<Cell>> cells_;
  std::unordered_map<const Cell*, int> slots_;
  std::set<int> slots_by_columns_;
  std::optional<std::vector<StateCell>> state_cells_;
  std::shared_ptr<const Snapshot> latest_;
  std::list<Workspace> workspaces_;
  std::vector<Workspace*> idle_;
};

}  // namespace lacuna::detail
