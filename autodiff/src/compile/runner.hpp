#pragma once

#include <memory>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// What runs in place of a kernel, for a stage of several ops or an op with bodies. It runs on one thread at a time,
/// but for a fused stage's.
class Runner {
 public:
  using Inputs = std::span<const TensorView* const>;

  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// The aligned working memory that `run` needs.
  virtual std::int64_t scratch_bytes() const { return 0; }
  virtual void run(Inputs inputs, Outputs outputs, std::byte* scratch) = 0;
};

/// For an op with bodies, each of which gets a plan of its own. Null for any other.
std::unique_ptr<Runner> make_runner(const Instruction& instruction);

/// Runs the kernel of an op with no bodies.
void run_kernel(const Op& op, const Attributes& attributes, Runner::Inputs inputs, Outputs outputs);

}  // namespace lacuna::detail
