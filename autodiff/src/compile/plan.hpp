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

  std::int64_t arena_bytes() const { return storage_.arena_bytes; }

  /// False once a cell has been frozen or thawed, which changes what would be recorded.
  bool is_current() const;

  /// Runs the steps and then writes the cells. With a profile, it times the steps and writes no cell.
  void run(std::span<const Var> arguments, std::byte* arena, decltype(Leaves::vars)& results, Profile* profile);

 private:
  // A stage's views. A fused one has a program, and any other runs its op's kernel.
  struct Step {
    SmallVector<const TensorView*, 4> inputs;
    SmallVector<const TensorRef*, 2> outputs;
    SmallVector<ValueId, 2> results;  // The values of `outputs`.
    std::unique_ptr<kernels::Program> program;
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

  const Home& home_of(ValueId value) const { return storage_.homes[schedule_.placements[value].root]; }
  Outside& outside_for(ValueId value);
  TensorRef* view_of(ValueId value);
  Export export_of(ValueId value);
  Step make_step(const Stage& stage);
  void bind(std::span<const Var> arguments, std::byte* arena);
  void run_steps(Profile* profile) const;
  void run_sweep(const Sweep& sweep, std::int64_t band_bytes, Profile* profile) const;
  void run_band(int position, std::int64_t first_row, std::int64_t rows, std::byte* memory, Profile* profile) const;
  void run_step(int position, std::span<const TensorView* const> inputs, Outputs outputs, Profile* profile) const;
  void run_rewrite(int position);
  Tensor exported(const Export& value) const;
  std::string label(int step) const;

  GraphData graph_;
  Schedule schedule_;
  Storage storage_;
  std::vector<std::unique_ptr<TensorRef>> views_;  // By value.
  std::vector<int> outside_positions_;             // By value.
  std::vector<Outside> outsides_;
  std::vector<Step> steps_;
  int first_rewrite_ = 0;  // The steps from here on write their cells themselves.
  std::vector<Export> results_;
  std::vector<std::pair<Cell*, Export>> assignments_;
  std::vector<std::pair<const Cell*, bool>> frozen_;
  const std::byte* bound_arena_ = nullptr;
};

}  // namespace lacuna::detail
