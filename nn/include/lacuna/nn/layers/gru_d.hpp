#pragma once

#include <optional>
#include <tuple>

#include "lacuna/nn/store.hpp"

namespace lacuna::nn {

/// Options for `GruD`.
struct GruDOptions {
  /// The mean [features] of the training data, to which a stale reading decays. It is 0 where absent or hidden.
  std::optional<MaybeMasked> mean = std::nullopt;
  /// Whether a step with no valid feature is hidden, as in `Gru`. Otherwise it runs on decayed readings alone, and
  /// only a hidden time marks padding.
  bool skip_empty_steps = true;
};

/// What `GruD::run` gives.
struct GruDResult {
  Masked outputs;  ///< The state after each step: [batch, time, width].
  Var state;       ///< The state after the last step that ran: [batch, width].
  Var memory;      ///< What `run` or `step` goes on from.
};

/// GRU-D (Che et al., 2018), a GRU for readings with gaps. It fills a hidden entry with that feature's last reading,
/// decayed towards the mean, and decays its state too, at learned rates in the time since each feature was read.
///
/// Times are numbers of any dtype that do not run backwards; without them each step takes 1. A step whose time is
/// hidden is hidden. A hidden step carries the state through and its output is hidden, but the readings go on ageing.
struct GruD {
  /// `width` is that of the state.
  GruD(const Scope& scope, std::int64_t features, std::int64_t width, const GruDOptions& options = {});

  /// x [batch, time, features], at times [batch, time] or [time], to [batch, time, width].
  Masked operator()(const Masked& x, const std::optional<MaybeMasked>& times = {}) const {
    return run(x, times).outputs;
  }
  /// Those outputs and what is left after them, from `memory` if it has a value.
  GruDResult run(const Masked& x, const std::optional<MaybeMasked>& times = {}, const Var& memory = {}) const;

  /// The memory before any step, which is zeros. A memory is f64, with a row for each sequence that holds its state,
  /// its last readings and their times.
  Var initial_memory(const Integers& batch) const;
  /// One step on x [batch, features], at a time [batch] or []. It gives the next memory and the output [batch, width].
  std::tuple<Var, Masked> step(const Var& memory, const Masked& x, const std::optional<MaybeMasked>& time = {}) const;

  Parameter weight_ih;           ///< [3 * width, 2 * features]: `Gru`'s gates, on the filled values and then the mask.
  Parameter weight_hh;           ///< [3 * width, width]. The reset gate scales the state before this product.
  Parameter bias;                ///< [3 * width]
  Parameter input_decay_weight;  ///< [features]
  Parameter input_decay_bias;    ///< [features]
  Parameter state_decay_weight;  ///< [width, features]
  Parameter state_decay_bias;    ///< [width]
  State mean;                    ///< [features], a buffer.

 private:
  bool skips_empty_steps_;
};

}  // namespace lacuna::nn
