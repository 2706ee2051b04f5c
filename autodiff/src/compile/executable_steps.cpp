// How an Executable runs its steps.
#include <algorithm>
#include <chrono>

#include "autodiff/src/compile/executable.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "core/src/views.hpp"
#include "lacuna/core/threads.hpp"

namespace lacuna::detail {

void Executable::run_steps(Profile* profile) const {
  for (int position = 0; profile != nullptr && position < std::ssize(steps_); ++position) {
    const Spec& spec = graph_.values[graph_.instructions[schedule_.stages[position].instructions[0]].first_result].spec;
    profile->steps.push_back({label(position), to_string(spec)});
  }
  int position = 0;
  const auto run_until = [&](std::int64_t end) {
    for (; position < end; ++position) run_step(position, steps_[position].inputs, steps_[position].outputs, profile);
  };
  for (std::size_t i = 0; i < schedule_.blocked_loops.size(); ++i) {
    run_until(schedule_.blocked_loops[i].begin);
    run_blocked_loop(schedule_.blocked_loops[i], storage_.block_bytes[i], profile);
    position = schedule_.blocked_loops[i].end;
  }
  run_until(profile != nullptr ? std::ssize(steps_) : first_rewrite_);
}

void Executable::run_blocked_loop(const BlockedLoop& blocked_loop, std::int64_t block_bytes, Profile* profile) const {
  const auto run_blocks = [&](std::int64_t first, std::int64_t last) {
    const Scratch<std::byte> memory(block_bytes);
    for (std::int64_t row = first * blocked_loop.block_rows; row < last * blocked_loop.block_rows;
         row += blocked_loop.block_rows) {
      for (int position = blocked_loop.begin; position < blocked_loop.end; ++position) {
        run_block(position, row, std::min(blocked_loop.block_rows, blocked_loop.rows - row), memory.data(), profile);
      }
    }
  };
  // Blocks that are too few for the threads are large, so their kernels can share them out.
  const std::int64_t blocks = ceil_div(blocked_loop.rows, blocked_loop.block_rows);
  if (profile != nullptr || 2 * blocks < num_threads()) return run_blocks(0, blocks);
  parallel_for(blocks, parallel_threshold, run_blocks);
}

void Executable::run_block(int position, std::int64_t first_row, std::int64_t rows, std::byte* memory,
                           Profile* profile) const {
  const Stage& stage = schedule_.stages[position];
  const Step& step = steps_[position];
  SmallVector<TensorRef, 8> blocks;
  blocks.reserve(step.inputs.size() + step.outputs.size());
  const auto block_of = [&](ValueId value) {
    const TensorRef& whole = *views_[value];
    const Allocation& allocation = allocation_of(value);
    const bool is_local = allocation.kind == Allocation::Kind::block;
    TensorRef& block =
        blocks.emplace_back(whole.with_layout(narrowed(whole.layout(), 0, is_local ? 0 : first_row, rows)));
    if (is_local) block.rebase(memory + allocation.offset);
    return &block;
  };
  SmallVector<const TensorView*, 8> inputs;
  SmallVector<const TensorRef*, 4> outputs;
  for (const auto& [value, by_rows] : stage.inputs) inputs.push_back(by_rows ? block_of(value) : views_[value].get());
  for (const ValueId result : step.results) outputs.push_back(block_of(result));
  run_step(position, inputs, outputs, profile);
}

void Executable::run_step(int position, Runner::Inputs inputs, Outputs outputs, Profile* profile) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
  try {
    if (Runner* runner = steps_[position].runner.get()) {
      runner->run(inputs, outputs, arena_ + storage_.scratch[position].offset);
    } else {
      const Instruction& instruction = graph_.instructions[schedule_.stages[position].instructions[0]];
      run_kernel(*instruction.op, instruction.attributes, inputs, outputs);
    }
  } catch (const Error&) {
    rethrow_about(label(position));
  }
  if (profile != nullptr)
    profile->steps[position].seconds += std::chrono::duration<double>(Clock::now() - start).count();
}

std::string Executable::label(int step) const {
  constexpr std::size_t most_shown = 6;
  const std::vector<int>& positions = schedule_.stages[step].instructions;
  std::string names;
  for (std::size_t i = 0; i < std::min(positions.size(), most_shown); ++i) {
    names += fmt::format("{}{}", i > 0 ? "+" : "", graph_.instructions[positions[i]].op->name);
  }
  return positions.size() > most_shown ? fmt::format("{}+{} more", names, positions.size() - most_shown) : names;
}

}  // namespace lacuna::detail
