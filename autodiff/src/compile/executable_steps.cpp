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
  for (std::size_t i = 0; i < schedule_.sweeps.size(); ++i) {
    run_until(schedule_.sweeps[i].begin);
    run_sweep(schedule_.sweeps[i], storage_.band_bytes[i], profile);
    position = schedule_.sweeps[i].end;
  }
  run_until(profile != nullptr ? std::ssize(steps_) : first_rewrite_);
}

void Executable::run_sweep(const Sweep& sweep, std::int64_t band_bytes, Profile* profile) const {
  const auto run_bands = [&](std::int64_t first, std::int64_t last) {
    const Scratch<std::byte> memory(band_bytes);
    for (std::int64_t row = first * sweep.band_rows; row < last * sweep.band_rows; row += sweep.band_rows) {
      for (int position = sweep.begin; position < sweep.end; ++position) {
        run_band(position, row, std::min(sweep.band_rows, sweep.rows - row), memory.data(), profile);
      }
    }
  };
  // Bands that are too few for the threads are large, so their kernels can share them out.
  const std::int64_t bands = ceil_div(sweep.rows, sweep.band_rows);
  if (profile != nullptr || 2 * bands < num_threads()) return run_bands(0, bands);
  parallel_for(bands, parallel_threshold, run_bands);
}

void Executable::run_band(int position, std::int64_t first_row, std::int64_t rows, std::byte* memory,
                          Profile* profile) const {
  const Stage& stage = schedule_.stages[position];
  const Step& step = steps_[position];
  SmallVector<TensorRef, 8> bands;
  bands.reserve(step.inputs.size() + step.outputs.size());
  const auto band_of = [&](ValueId value) {
    const TensorRef& whole = *views_[value];
    const Home& home = home_of(value);
    const bool is_local = home.kind == Home::Kind::band;
    TensorRef& band =
        bands.emplace_back(whole.with_layout(narrowed(whole.layout(), 0, is_local ? 0 : first_row, rows)));
    if (is_local) band.rebase(memory + home.offset);
    return &band;
  };
  SmallVector<const TensorView*, 8> inputs;
  SmallVector<const TensorRef*, 4> outputs;
  for (const auto& [value, by_rows] : stage.inputs) inputs.push_back(by_rows ? band_of(value) : views_[value].get());
  for (const ValueId result : step.results) outputs.push_back(band_of(result));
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
