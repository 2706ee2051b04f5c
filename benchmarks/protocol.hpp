#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <lacuna/lacuna.hpp>
#include <map>

// What Lacuna's contestants share. protocol.py has the same for the peers.
namespace lacuna::protocol {

using Clock = std::chrono::steady_clock;

inline constexpr int batch_count = 4;
inline constexpr int checked_steps = 10;

/// Follows `scripts/benchmark --avx2`. Call it before any kernel runs.
inline void limit_instruction_set() {
  if (std::getenv("LACUNA_BENCH_AVX2") != nullptr) hwy::DisableTargets(HWY_AVX3);
}

struct Fixture {
  NamedTensors parameters;
  std::array<NamedTensors, batch_count> batches;
};

inline Fixture load_fixture(const std::filesystem::path& path) {
  const NamedTensors tensors = load_safetensors(path).tensors;
  const auto under = [&](const std::string& prefix) {
    NamedTensors found;
    for (const auto& [name, tensor] : tensors) {
      if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
    }
    return found;
  };
  if (under("batch0.").empty()) throw Error(fmt::format("{} has no tensors named batch0.*", path.string()));
  return {under("param."), {under("batch0."), under("batch1."), under("batch2."), under("batch3.")}};
}

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The median seconds that `step(batch)` takes, over nine rounds.
template <class Step> double seconds_a_step(const Step& step) {
  constexpr double round_seconds = 0.1;
  std::array<double, 9> rounds{};
  for (double& seconds : rounds) {
    int steps = 0;
    const Clock::time_point start = Clock::now();
    for (; seconds_since(start) < round_seconds; steps += batch_count) {
      for (int batch = 0; batch < batch_count; ++batch) step(batch);
    }
    seconds = seconds_since(start) / steps;
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

template <class T> T choose(const std::map<std::string_view, T>& choices, std::string_view name) {
  if (choices.contains(name)) return choices.at(name);
  std::string names;
  for (const auto& choice : choices) names += fmt::format(" {}", choice.first);
  throw Error(fmt::format("\"{}\" is not one of:{}", name, names));
}

}  // namespace lacuna::protocol
