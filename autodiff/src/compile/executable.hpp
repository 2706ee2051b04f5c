#pragma once

#include "autodiff/src/compile/runner.hpp"
#include "autodiff/src/compile/storage.hpp"
#include "lacuna/autodiff/compile.hpp"

namespace lacuna::detail {

/// A graph with fixed shapes, ready to run: every kernel is chosen, and every layout and address worked out. A derived
/// class says where the buffers outside the arena are.
class Executable {
 public:
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const GraphData& graph() const { return graph_; }
  std::int64_t arena_bytes() const { return storage_.arena_bytes; }

 protected:
  /// The graph is optimized. Its first `donated` placeholders may be updated in place.
  explicit Executable(std::shared_ptr<const GraphData> graph, int donated = 0);
  ~Executable() = default;

  // A stage's views. Without a runner, it runs its op's kernel.
  struct Step {
    SmallVector<const TensorView*, 4> inputs;
    SmallVector<const TensorRef*, 2> outputs;
    SmallVector<ValueId, 2> results;  // The values of `outputs`.
    std::unique_ptr<Runner> runner;
  };
  // A buffer outside the arena, whose address the views of it take on each call.
  struct Outside {
    ValueId owner;
    SmallVector<TensorRef*, 4> views = {};

    void point_at(const std::byte* base) const {
      for (TensorRef* view : views) view->rebase(base);
    }
  };
  struct Export {
    int outside;
    const Layout* layout;  // Null if it is the whole buffer as it is.
  };

  const Layout& layout_of(ValueId value) const { return *schedule_.placements[value].layout; }
  /// The position in `outsides_` of the value's buffer.
  int outside_of(ValueId value);
  Export export_of(ValueId value);

  void bind_arena(std::byte* arena);
  /// All but the rewrites, unless there is a profile.
  void run_steps(Profile* profile) const;
  void run_step(int position, Runner::Inputs inputs, Outputs outputs, Profile* profile) const;

  Schedule schedule_;
  std::vector<Outside> outsides_;
  std::vector<Step> steps_;
  int first_rewrite_ = 0;  // The steps from here on may write over their cells.

 private:
  const Allocation& allocation_of(ValueId value) const {
    return storage_.allocations[schedule_.placements[value].root];
  }
  TensorRef* view_of(ValueId value);
  void add_output(Step& step, ValueId value);
  void finish_step(const Stage& stage, Step& step);
  void fuse(const Stage& stage, Step& step);
  void flatten(const Stage& stage, Step& step);

  void run_blocked_loop(const BlockedLoop& blocked_loop, std::int64_t block_bytes, Profile* profile) const;
  void run_block(int position, std::int64_t first_row, std::int64_t rows, std::byte* memory, Profile* profile) const;
  std::string label(int step) const;

  std::shared_ptr<const GraphData> owner_;  // The plans of several sessions share it.
  const GraphData& graph_ = *owner_;
  Storage storage_;
  std::vector<std::unique_ptr<TensorRef>> views_;  // By value.
  std::vector<int> outside_positions_;             // By value.
  std::byte* arena_ = nullptr;
};

}  // namespace lacuna::detail
