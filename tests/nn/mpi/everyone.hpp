#pragma once

#include "lacuna/mpi.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {

inline const nn::Ranks* const everyone = &mpi::world();

inline bool is_last_rank() { return everyone->rank() == everyone->count() - 1; }

/// Whether this rank has the same bits as rank 0.
inline bool agrees_with_first(const std::vector<Tensor>& tensors) {
  NamedTensors own;
  for (const Tensor& tensor : tensors) own.emplace(std::to_string(own.size()), tensor);
  const NamedTensors first = everyone->broadcast({own, {}}).tensors;
  return std::ranges::equal(own, first, [](const auto& a, const auto& b) { return same_bits(a.second, b.second); });
}

/// Settings under which only rank 0 starts with the weights of `Experiment(options)`.
inline ExperimentOptions seeded_by_rank(ExperimentOptions options) {
  options.seed += everyone->rank();
  return options;
}

}  // namespace lacuna::test
