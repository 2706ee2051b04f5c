#pragma once

#include "autodiff/src/compile/executable.hpp"

namespace lacuna::detail {

/// A compiled function for one signature: from tensors to tensors, reading and writing its cells.
class Plan : Executable {
 public:
  /// The graph's placeholders are the arguments, in order.
  explicit Plan(GraphData recorded);

  using Executable::arena_bytes;

  /// Runs the steps and then writes the cells. With a profile, it times the steps and writes no cell.
  void run(std::span<const Var> arguments, std::byte* arena, decltype(Leaves::vars)& results, Profile* profile);

 private:
  void bind(std::span<const Var> arguments);
  Tensor exported(const Export& value) const;
  void run_rewrite(int position);

  std::vector<Tensor> tensors_;  // By outside, during a call.
  std::vector<Export> results_;
  std::vector<std::pair<Cell*, Export>> assignments_;
};

}  // namespace lacuna::detail
