#include "autodiff/src/compile/loops.hpp"

#include "autodiff/src/compile/flat.hpp"
#include "autodiff/src/compile/passes.hpp"
#include "core/src/parallel.hpp"

namespace lacuna::detail {
namespace {

bool is_true(const std::byte* boolean) { return *boolean != std::byte{0}; }

// Each state goes back and forth between its result's memory and a spare buffer, unless the body updates it in place.
class PlannedLoop final : public Loop {
 public:
  PlannedLoop(GraphData body, int states, int sequences)
      : Loop(body, states, sequences), step_(std::move(body), states), scratch_bytes_(step_.scratch_bytes()) {
    for (int i = 0; i < states; ++i) {
      spares_.push_back(scratch_bytes_);
      if (!step_.stays_in_place(i)) scratch_bytes_ += round_up(result_bytes_[i], storage_alignment);
    }
  }

  std::int64_t scratch_bytes() const override { return scratch_bytes_; }

  std::int64_t run(LoopCall& call, std::byte* scratch) override {
    Addresses& current = call.arguments;
    Addresses next = call.results;
    for (int i = 0; i < states_; ++i) {
      std::copy_n(current[i], result_bytes_[i], call.results[i]);
      current[i] = std::exchange(next[i], scratch + spares_[i]);
    }
    std::int64_t done = 0;
    for (; done < call.steps && (!call.heeds_condition || is_true(current[0])); ++done) {
      if (done > 0) advance(current.data(), next.data(), call.direction);
      step_.run(current, next, scratch);
      for (int i = 0; i < states_; ++i) {
        if (!step_.stays_in_place(i)) std::swap(current[i], next[i]);
      }
    }
    for (int i = 0; i < states_; ++i) {
      if (current[i] != call.results[i]) std::copy_n(current[i], result_bytes_[i], call.results[i]);
    }
    return done;
  }

 private:
  Routine step_;
  std::int64_t scratch_bytes_;
  std::vector<std::int64_t> spares_;  // By state, an offset in the scratch.
};

// States and captures stay in registers from the first step to the last. There is a port for each argument, and then
// for each result.
class FlatLoop final : public Loop {
 public:
  FlatLoop(const GraphData& body, int states, int sequences) : Loop(body, states, sequences) {
    FlatLowering lowering(body, program_, FlatLowering::Sums::quickest);
    const auto arguments = static_cast<int>(body.placeholders.size());
    const auto load = [&](int i) {
      lowering.load(body.placeholders[i], i, Layout(body.values[body.placeholders[i]].spec.shape));
    };
    for (int i = 0; i < states; ++i) load(i);
    for (int i = states + sequences; i < arguments; ++i) load(i);

    step_begin_ = program_.size();
    for (int i = states; i < states + sequences; ++i) load(i);
    for (const Instruction& instruction : body.instructions) lowering.add(instruction);
    for (int i = states; i < std::ssize(body.results); ++i) program_.store(arguments + i, lowering[body.results[i]]);
    carry_states(body, lowering);
    step_end_ = program_.size();

    for (int i = 0; i < states; ++i) program_.store(arguments + i, lowering[body.placeholders[i]]);
    if (states > 0) first_state_ = lowering[body.placeholders[0]].addresses[0];
  }

  std::int64_t run(LoopCall& call, std::byte* /*scratch*/) override {
    Addresses ports = call.arguments;
    ports.append(call.results);
    program_.run(0, step_begin_, ports.data());
    std::int64_t done = 0;
    for (; done < call.steps && (!call.heeds_condition || is_true(program_.pointer_to(first_state_))); ++done) {
      if (done > 0) advance(ports.data(), ports.data() + call.arguments.size(), call.direction);
      program_.run(step_begin_, step_end_, ports.data());
    }
    program_.run(step_end_, program_.size(), ports.data());
    return done;
  }

 private:
  // A next state that is a view of the present ones is set aside first, since those are about to be overwritten.
  void carry_states(const GraphData& body, FlatLowering& lowering) {
    const int end_of_states = states_ > 0 ? lowering[body.placeholders[states_ - 1]].addresses.back() + 1 : 0;
    std::vector<kernels::FlatProgram::Value> next;
    for (int i = 0; i < states_; ++i) {
      const kernels::FlatProgram::Value& value = lowering[body.results[i]];
      const bool reads_states =
          std::ranges::min(value.addresses) < end_of_states && body.results[i] != body.placeholders[i];
      next.push_back(reads_states ? program_.reserve(value.dtype, std::ssize(value.addresses)) : value);
      if (reads_states) program_.copy(value, next.back());
    }
    for (int i = 0; i < states_; ++i) {
      if (body.results[i] != body.placeholders[i]) program_.copy(next[i], lowering[body.placeholders[i]]);
    }
  }

  kernels::FlatProgram program_;
  int step_begin_ = 0;
  int step_end_ = 0;
  int first_state_ = 0;
};

}  // namespace

Loop::Loop(const GraphData& body, int states, int sequences) : states_(states), sequences_(sequences) {
  for (const ValueId value : body.placeholders) argument_bytes_.push_back(bytes_of(body.values[value].spec));
  for (const ValueId value : body.results) result_bytes_.push_back(bytes_of(body.values[value].spec));
}

std::unique_ptr<Loop> Loop::make(const GraphData& body, int states, int sequences) {
  GraphData step = optimized(body);
  require_static(step);
  if (is_small(step)) return std::make_unique<FlatLoop>(step, states, sequences);
  return std::make_unique<PlannedLoop>(std::move(step), states, sequences);
}

void ScanRunner::run(Inputs inputs, Outputs outputs, std::byte* scratch) {
  const PackedInputs arguments(inputs);
  const std::int64_t steps = scan_.sequences > 0 ? inputs[scan_.states]->shape()[0] : one_number_in(scan_.length);
  LoopCall call{arguments.addresses(), addresses_of(outputs), steps, scan_.reverse ? -1 : 1};
  if (scan_.reverse && steps > 0) loop_->advance(call.arguments.data(), call.results.data(), steps - 1);
  loop_->run(call, scratch);
}

void WhileRunner::run(Inputs inputs, Outputs outputs, std::byte* scratch) {
  const PackedInputs arguments(inputs);
  LoopCall call{.arguments = arguments.addresses(),
                .results = addresses_of(outputs.first(outputs.size() - 1)),
                .steps = settings_.max_steps,
                .heeds_condition = true};
  const std::int64_t steps = *outputs.back()->data<std::int64_t>() = loop_->run(call, scratch);
  if (*outputs.front()->data<bool>()) settings_.require_room_after(steps);
}

}  // namespace lacuna::detail
