#pragma once

#include "autodiff/src/compile/executable.hpp"

namespace lacuna::detail {

/// A compiled function for one signature: from tensors to tensors, reading and writing its cells.
class Plan : Executable {
 public:
  using Results = decltype(NestedValues::vars);
  /// Where a run finds the value of one of the graph's cells, and where it leaves a new one. They may be the same.
  struct Binding {
    const Tensor* before = nullptr;
    Tensor* after = nullptr;
    /// A copy of `before` for one of `cells_by_columns`. If there is none, the run makes it.
    const Tensor* by_columns = nullptr;
  };

  /// The graph is optimized, and its placeholders are the arguments, in order.
  explicit Plan(std::shared_ptr<const GraphData> graph);

  using Executable::arena_bytes;
  std::span<const int> cells_by_columns() const { return schedule_.cells_by_columns; }

  /// Reads the cells at one moment, runs the steps, and writes the cells at one moment.
  void run(std::span<const Var> arguments, std::byte* arena, Results& results);
  /// The same with other values in place of the cells, which it does not touch.
  void run_on(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena, Results& results);
  /// Times the steps, and writes nothing. With no bindings it reads the cells.
  Profile measure(std::span<const Var> arguments, std::byte* arena, std::span<const Binding> cells = {});

 private:
  using Updates = SmallVector<Tensor, 32>;
  class Release;
  struct Copy {
    bool is_needed = false;
    std::uint64_t version = 0;  // That of the cell when it was made.
    Tensor by_columns = {};
  };

  void read_cells();
  void bind(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena);
  Tensor exported(const Export& value) const;
  Updates compute(std::span<const Binding> cells, std::span<const Var> arguments, std::byte* arena, Results& results);
  void write(std::span<const Binding> cells, Updates& updates);
  void run_rewrite(int position, std::span<const Binding> cells);

  // These three are for the length of a call.
  std::vector<const Tensor*> bound_;  // By outside. A copy would make threads contend for a weight's count of owners.
  std::vector<Tensor> owned_;         // By outside.
  std::vector<Tensor> loaded_;        // By cell.

  std::vector<Copy> copies_;  // By cell.
  std::vector<Binding> to_loaded_;
  CellList all_cells_, assigned_cells_;  // In locking order.
  std::vector<Export> results_;
  std::vector<std::pair<int, Export>> assignments_;  // With the cell's position.
};

}  // namespace lacuna::detail
