#pragma once

#include <memory>
#include <span>

#include "autodiff/src/compile/storage.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "ops/src/elementwise/program.hpp"

namespace lacuna::detail {

/// A recording with fixed shapes, ready to run: every kernel is chosen, and every layout and address worked out.
class Plan {
 public:
  /// The graph's placeholders are the arguments, in order.
  Plan(GraphData graph, std::vector<ValueId> results);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::int64_t arena_bytes() const { return arena_bytes_; }

  /// False once a parameter has been frozen or thawed, which changes what would be recorded.
  bool is_current() const;

  /// Runs the steps and then writes the cells. With a profile, it times the steps and writes no cell.
  void run(std::span<const Var> arguments, std::byte* arena, decltype(Leaves::vars)& results, Profile* profile);

 private:
  struct Step {
    const Instruction* instruction = nullptr;  // Null if fused.
    SmallVector<const TensorView*, 4> inputs = {};
    SmallVector<const TensorRef*, 2> outputs = {};
    std::unique_ptr<kernels::Program> program = nullptr;
  };
  // A buffer outside the arena, whose address the views of it take on each call.
  struct Outside {
    ValueId owner;
    Tensor tensor = {};
    SmallVector<TensorRef*, 4> views = {};
  };
  struct Export {
    int outside;
    std::optional<Layout> layout;  // Nothing if it is the whole buffer as it is.
  };

  Outside& outside_for(ValueId value);
  TensorRef* view_of(ValueId value);
  Export export_of(ValueId value);
  Step fuse(const Stage& stage);
  void bind(std::span<const Var> arguments, std::byte* arena);
  void run_step(int position) const;
  Tensor exported(const Export& value) const;
  std::string label(int step) const;

  GraphData graph_;
  Schedule schedule_;
  std::vector<Home> homes_;
  std::int64_t arena_bytes_ = 0;
  std::vector<std::unique_ptr<TensorRef>> views_;  // By value.
  std::vector<int> outside_positions_;             // By value.
  std::vector<Outside> outsides_;
  std::vector<Step> steps_;
  std::vector<Export> results_;
  std::vector<std::pair<Cell*, Export>> assignments_;
  std::vector<std::pair<const Cell*, bool>> frozen_;
  const std::byte* bound_arena_ = nullptr;
};

}  // namespace lacuna::detail
