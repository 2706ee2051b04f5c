#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "lacuna/nn/layers/sequential.hpp"
#include "lacuna/nn/losses.hpp"
#include "lacuna/nn/store.hpp"

// Every layer and every loss, each as a function of sequences [batch, time, 4], for the properties that all share.
namespace lacuna::test {

inline constexpr int feature_count = 4;
inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct SequenceLayer {
  std::string name;
  std::function<nn::AnyLayer(const nn::Scope&)> build;
  /// Whether it gives [batch, time, ...] with the input's time.
  bool keeps_length = true;
};

struct SequenceLoss {
  std::string name;
  /// The target holds values from -1 to 1. Weights are [batch, time], or have no value.
  std::function<nn::Loss(const Masked& prediction, const Masked& target, const Var& weights)> compute;
};

const std::vector<SequenceLayer>& sequence_layers();
const std::vector<SequenceLoss>& sequence_losses();

/// A layer in f64 with a store of its own, whose parameters and generators are the same every time.
struct Built {
  explicit Built(const SequenceLayer& entry);

  nn::ParameterStore store{{.seed = 3, .dtype = DType::f64}};
  nn::AnyLayer layer;
};

/// Seeded f64 values [batch, time, 4] from -1 to 1.
Tensor sequences(std::int64_t batch, std::int64_t time, unsigned seed);

/// Booleans [batch, time, 1] that are true at the first steps of each sample.
Tensor first_steps(const std::vector<int>& lengths, std::int64_t time);

/// Seeded booleans [batch, time, 4] that hide single entries as well as the steps that `first_steps` does.
Tensor with_gaps(const std::vector<int>& lengths, std::int64_t time, unsigned seed);

/// A scalar that depends on every valid entry, to differentiate.
Var objective_of(const Masked& y);

}  // namespace lacuna::test
