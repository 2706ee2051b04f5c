#pragma once

#include <functional>

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/masked.hpp"

namespace lacuna::test {

/// A causal model on f32 [2, time, 4], in two forms that share their weights.
struct StreamedModel {
  std::string name;
  std::function<Masked(const Masked&)> whole;
  /// Takes the steps that follow those of its last call, and keeps what it needs of them in cells.
  std::function<Masked(const Masked&)> next;

  /// `next`, from "x" to "y", for any number of steps.
  Graph recorded() const;
};

/// A GRU, a convolution, a transformer and a decoder, each with a new state.
std::vector<StreamedModel> streamed_models();

/// Nine steps for them, with NaN in the gaps: a first step, a run of steps and single features.
Masked sequence_with_gaps();

inline Masked steps_of(const Masked& x, std::int64_t first, std::int64_t count = 1) {
  return x(Slice{}, Slice{first, first + count});
}

}  // namespace lacuna::test
