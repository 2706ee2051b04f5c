#pragma once

#include "autodiff/src/compile/routine.hpp"
#include "autodiff/src/ops/control/control.hpp"

namespace lacuna::detail {

/// One run of a loop. Its arguments and results are in the order of its body's.
struct LoopCall {
  /// States, the first row of each sequence, and captures.
  Addresses arguments;
  /// States, and the first row of each stack of ys.
  Addresses results;
  /// The most steps to take. Rows go backwards from the given ones if `direction` is -1.
  std::int64_t steps;
  int direction = 1;
  /// Whether to stop once the first state, a boolean, is false.
  bool heeds_condition = false;
};

/// The steps of a scan or of a while_loop, planned.
class Loop {
 public:
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  /// One flat program if all of the body's values are small.
  static std::unique_ptr<Loop> make(const GraphData& body, int states, int sequences);

  virtual std::int64_t scratch_bytes() const { return 0; }
  /// Gives the number of steps that it took.
  virtual std::int64_t run(LoopCall& call, std::byte* scratch) = 0;

  /// Moves the addresses of the sequences and of the ys on by a number of rows.
  void advance(std::byte** arguments, std::byte** results, std::int64_t rows) const {
    for (int i = 0; i < sequences_; ++i) arguments[states_ + i] += rows * argument_bytes_[states_ + i];
    for (std::size_t i = states_; i < result_bytes_.size(); ++i) results[i] += rows * result_bytes_[i];
  }

 protected:
  Loop(const GraphData& body, int states, int sequences);

  int states_;
  int sequences_;
  std::vector<std::int64_t> argument_bytes_;
  std::vector<std::int64_t> result_bytes_;
};

class ScanRunner final : public Runner {
 public:
  explicit ScanRunner(const Scan& scan) : scan_(scan), loop_(Loop::make(*scan.body, scan.states, scan.sequences)) {}

  /// For a length that comes at run time.
  void set_length(const Integers& length) { scan_.length = length; }

  std::int64_t scratch_bytes() const override { return loop_->scratch_bytes(); }
  void run(Inputs inputs, Outputs outputs, std::byte* scratch) override;

 private:
  Scan scan_;
  std::unique_ptr<Loop> loop_;
};

class WhileRunner final : public Runner {
 public:
  explicit WhileRunner(const While& loop)
      : settings_(loop), loop_(Loop::make(*loop.body, static_cast<int>(loop.body->results.size()), 0)) {}

  std::int64_t scratch_bytes() const override { return loop_->scratch_bytes(); }
  void run(Inputs inputs, Outputs outputs, std::byte* scratch) override;

 private:
  While settings_;
  std::unique_ptr<Loop> loop_;
};

}  // namespace lacuna::detail
