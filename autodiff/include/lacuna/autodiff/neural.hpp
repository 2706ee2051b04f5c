#pragma once

#include <optional>

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

/// @file
/// The functions behind neural layers, for f32 and f64. Their weights are arguments; the layers in `nn` own theirs.
namespace lacuna {

/// exp(x) divided by its sum along one axis. Entries of +inf share all of the weight equally. Hidden entries take
/// no share, and the mask is unchanged.
Var softmax(const Var& x, const Axes& axis = -1);
Masked softmax(const Masked& x, const Axes& axis = -1);

/// The logarithm of `softmax`, which keeps its digits where that underflows.
Var log_softmax(const Var& x, const Axes& axis = -1);
Masked log_softmax(const Masked& x, const Axes& axis = -1);

namespace detail {
Masked masked_softmax_cross_entropy(const Masked& logits, const Masked& labels);
}

/// Each sample's -log_softmax(logits)[label]: logits [..., classes] and integer labels [...] give [...]. A label
/// outside [0, classes) is an error.
Var softmax_cross_entropy(const Var& logits, const Var& labels);

/// A sample is hidden if its label is, or that label's logit. Hidden labels are not checked, and hidden logits take
/// no share.
template <Value Logits, Value Labels>
requires std::same_as<Result<Logits, Labels>, Masked> Masked softmax_cross_entropy(const Logits& logits,
                                                                                   const Labels& labels) {
  return detail::masked_softmax_cross_entropy(detail::as<Masked>(logits), detail::as<Masked>(labels));
}

/// Options for `layer_norm` and `rms_norm`.
struct NormOptions {
  /// Added under the square root.
  double epsilon = 1e-5;
  /// The statistics are taken over this axis and all that follow it.
  int first_axis = -1;
};

/// (x - mean) / sqrt(variance + epsilon) * weight + bias. The weight and the bias have the shape of the normalised
/// axes, or no value. The statistics are those of the valid entries, and the mask is unchanged.
Var layer_norm(const Var& x, const Var& weight = {}, const Var& bias = {}, NormOptions options = {});
Masked layer_norm(const Masked& x, const Var& weight = {}, const Var& bias = {}, NormOptions options = {});

/// x / sqrt(mean(x * x) + epsilon) * weight, and otherwise as `layer_norm`.
Var rms_norm(const Var& x, const Var& weight = {}, NormOptions options = {});
Masked rms_norm(const Masked& x, const Var& weight = {}, NormOptions options = {});

/// Options for `attention` and `attention_weights`.
struct AttentionOptions {
  /// Query i sees only the keys up to i.
  bool causal = false;
  /// Booleans that broadcast to [..., queries, keys], true where a query may see a key.
  Var mask = {};
  /// What the scores are multiplied by; 1 / sqrt(width) if absent.
  std::optional<double> scale = std::nullopt;
  /// With `causal`, the number of keys that come before the first query: query i sees those up to `offset + i`.
  std::optional<Integers> offset = std::nullopt;
};

namespace detail {
Masked masked_attention(const Masked& query, const Masked& key, const Masked& value, const AttentionOptions& options);
Masked masked_attention_weights(const Masked& query, const Masked& key, const AttentionOptions& options);
}  // namespace detail

/// Scaled dot-product attention: query [..., queries, width], key [..., keys, width] and value [..., keys, out] give
/// [..., queries, out]. The leading axes broadcast. A query that sees no key gives zeros.
Var attention(const Var& query, const Var& key, const Var& value, const AttentionOptions& options = {});

/// A position is hidden if all of its entries are; other hidden entries are zeros. No query sees a position whose key
/// or value is hidden, and the result is hidden where the query is or where it sees no key.
template <Value Q, Value K, Value V>
requires std::same_as<Result<Q, K, V>, Masked> Masked attention(const Q& query, const K& key, const V& value,
                                                                const AttentionOptions& options = {}) {
  return detail::masked_attention(detail::as<Masked>(query), detail::as<Masked>(key), detail::as<Masked>(value),
                                  options);
}

/// The weights [..., queries, keys] that `attention` gives to the values, hidden where a query does not see a key.
/// `matmul(attention_weights(query, key), value)` is the slower way to attend, in which they can be changed first.
template <Value Q, Value K>
Masked attention_weights(const Q& query, const K& key, const AttentionOptions& options = {}) {
  return detail::masked_attention_weights(detail::as<Masked>(query), detail::as<Masked>(key), options);
}

/// The weights of one recurrent layer in one direction, laid out as in PyTorch. A GRU's 3 gates are reset, update and
/// candidate; an LSTM's 4 are input, forget, candidate and output.
struct RecurrentWeights {
  Var weight_ih;     ///< [gates * width, features]
  Var weight_hh;     ///< [gates * width, width]
  Var bias_ih = {};  ///< [gates * width], or no value.
  Var bias_hh = {};  ///< [gates * width], or no value.
};

/// Options for `gru`.
struct GruOptions {
  /// The state [batch, width] before the first step; zeros if it has no value.
  Var initial_state = {};
  /// Run from the last step to the first. The outputs stay in the input's order.
  bool reverse = false;
  /// Whether the reset gate scales the state's product with its weights, as in PyTorch, or the state itself.
  bool linear_before_reset = true;
};

/// What `gru` gives. `Sequence` is Var or Masked, as the input is.
template <class Sequence> struct GruResult {
  Sequence outputs;  ///< The state after each step: [batch, time, width].
  Var state;         ///< The state after the step that ran last: [batch, width].
};

/// A gated recurrent unit over x [batch, time, features].
GruResult<Var> gru(const Var& x, const RecurrentWeights& weights, const GruOptions& options = {});
/// A step is hidden if all of its features are; other hidden features are zeros. A hidden step carries the state
/// through, and its output is hidden.
GruResult<Masked> gru(const Masked& x, const RecurrentWeights& weights, const GruOptions& options = {});

/// Options for `lstm`.
struct LstmOptions {
  /// The state and the cell [batch, width] before the first step; zeros for one that has no value.
  Var initial_state = {};
  /// As `initial_state`, for the cell.
  Var initial_cell = {};
  /// Run from the last step to the first. The outputs stay in the input's order.
  bool reverse = false;
};

/// What `lstm` gives. `Sequence` is Var or Masked, as the input is.
template <class Sequence> struct LstmResult {
  Sequence outputs;  ///< The state after each step: [batch, time, width].
  Var state;         ///< The state after the step that ran last: [batch, width].
  Var cell;          ///< The cell after that step: [batch, width].
};

/// A long short-term memory over x [batch, time, features]. Hidden steps are treated as in `gru`.
LstmResult<Var> lstm(const Var& x, const RecurrentWeights& weights, const LstmOptions& options = {});
LstmResult<Masked> lstm(const Masked& x, const RecurrentWeights& weights, const LstmOptions& options = {});

}  // namespace lacuna
