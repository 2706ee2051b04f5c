#pragma once

#include "tests/nn/training/experiment.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {

inline bool same_bits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) { return same_bits(x, y); });
}

/// Whether all but the times agree, within a relative `tolerance`.
inline bool same_history(const nn::History& a, const nn::History& b, double tolerance = 0) {
  const auto same_entry = [&](const auto& x, const auto& y) {
    return x.first == y.first && std::abs(x.second - y.second) <= tolerance * std::abs(y.second);
  };
  return std::ranges::equal(a, b, [&](const nn::Epoch& x, const nn::Epoch& y) {
    return x.step == y.step && x.learning_rate == y.learning_rate &&
           std::ranges::equal(x.training, y.training, same_entry) &&
           std::ranges::equal(x.validation, y.validation, same_entry);
  });
}

inline void check_close_weights(const Experiment& a, const Experiment& b, double tolerance = 1e-5) {
  const NamedTensors wanted = b.store.state_dict();
  for (const auto& entry : a.store.state_dict()) check_close(entry.second, wanted.at(entry.first), tolerance);
}

}  // namespace lacuna::test
