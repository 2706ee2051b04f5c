#pragma once

#include <tuple>
#include <vector>

#include "lacuna/autodiff/neural.hpp"
#include "lacuna/nn/layers/dropout.hpp"

/// @file
/// Recurrent layers take x [batch, time, features] and give [batch, time, directions * width]. A step is hidden if all
/// of its features are. It carries the state through, so padding and gaps leave no trace, and its output is hidden.
/// States are [layers * directions, batch, width], with each layer's forward direction first.
///
/// `step` runs one step of a layer that is not bidirectional, on x [batch, features]. It gives the next state and the
/// output [batch, width], as the body of a `scan` does.
namespace lacuna::nn {

/// Options for `Gru` and `Lstm`.
struct RecurrentOptions {
  /// How many are stacked.
  int layers = 1;
  /// Also run from the last step to the first, and put those outputs after the forward ones.
  bool bidirectional = false;
  /// Whether the gates have biases.
  bool bias = true;
  /// Applies between layers.
  double dropout = 0;
};

/// The parameters of one layer in one direction, laid out as `RecurrentWeights` says.
struct RecurrentParameters {
  Parameter weight_ih;               ///< [gates * width, features]
  Parameter weight_hh;               ///< [gates * width, width]
  std::optional<Parameter> bias_ih;  ///< [gates * width]
  std::optional<Parameter> bias_hh;  ///< [gates * width]
};

/// Gated recurrent units.
struct Gru {
  /// `width` is that of the state in each direction.
  Gru(const Scope& scope, std::int64_t features, std::int64_t width, RecurrentOptions options = {});

  /// The last layer's outputs, from a state of zeros.
  template <Value X> Result<X> operator()(const X& x, OptionalMode mode = {}) const { return run(x, {}, mode).outputs; }

  /// Those outputs and the final states, from `state` if it has a value.
  GruResult<Var> run(const Var& x, const Var& state = {}, OptionalMode mode = {}) const;
  GruResult<Masked> run(const Masked& x, const Var& state = {}, OptionalMode mode = {}) const;

  /// The state of zeros.
  Var initial_state(const Integers& batch) const;
  /// The next state and the output.
  std::tuple<Var, Var> step(const Var& state, const Var& x, OptionalMode mode = {}) const;
  std::tuple<Var, Masked> step(const Var& state, const Masked& x, OptionalMode mode = {}) const;

  std::vector<std::vector<RecurrentParameters>> layers;  ///< By layer, then by direction.

 private:
  Dropout dropout_;
};

/// What an `Lstm` carries from step to step: its states and its cells.
using LstmState = std::tuple<Var, Var>;

/// Long short-term memory.
struct Lstm {
  /// `width` is that of the state and the cell in each direction.
  Lstm(const Scope& scope, std::int64_t features, std::int64_t width, RecurrentOptions options = {});

  /// The last layer's outputs, from a state and a cell of zeros.
  template <Value X> Result<X> operator()(const X& x, OptionalMode mode = {}) const {
    return run(x, {}, {}, mode).outputs;
  }

  /// Those outputs and the final states and cells, from `state` and `cell` if they have values.
  LstmResult<Var> run(const Var& x, const Var& state = {}, const Var& cell = {}, OptionalMode mode = {}) const;
  LstmResult<Masked> run(const Masked& x, const Var& state = {}, const Var& cell = {}, OptionalMode mode = {}) const;

  /// The state and the cell of zeros.
  LstmState initial_state(const Integers& batch) const;
  /// The next state and cell, and the output.
  std::tuple<LstmState, Var> step(const LstmState& state, const Var& x, OptionalMode mode = {}) const;
  std::tuple<LstmState, Masked> step(const LstmState& state, const Masked& x, OptionalMode mode = {}) const;

  std::vector<std::vector<RecurrentParameters>> layers;  ///< By layer, then by direction.

 private:
  Dropout dropout_;
};

}  // namespace lacuna::nn
