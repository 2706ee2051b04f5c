#pragma once

#include "lacuna/autodiff/rotary.hpp"
#include "lacuna/nn/layers/dropout.hpp"
#include "lacuna/nn/layers/linear.hpp"
#include "lacuna/nn/layers/normalization.hpp"
#include "lacuna/nn/layers/sequential.hpp"

/// @file
/// Sequences are [batch, time, width]. Padding is said by a Masked: no query sees a position whose features are all
/// hidden, and a query that is hidden or sees no key has a hidden result. `visible`, if it has a value, is booleans
/// that broadcast to [batch, heads, queries, keys], true where a query may see a key: the opposite of PyTorch's
/// `attn_mask`.
namespace lacuna::nn {

class KeyValueCache;

/// Options for `MultiheadAttention`.
struct MultiheadAttentionOptions {
  /// Query i sees only the keys up to i.
  bool causal = false;
  /// Whether the projections have biases.
  bool bias = true;
  /// Applies to the attention weights.
  double dropout = 0;
  /// Turn each head's queries and keys by their positions: `.rotary = RotaryOptions{}`.
  std::optional<RotaryOptions> rotary = std::nullopt;
};

/// Scaled dot-product attention in several heads, each of which has an equal part of the width.
struct MultiheadAttention {
  /// `heads` must divide `width`.
  MultiheadAttention(const Scope& scope, std::int64_t width, std::int64_t heads,
                     MultiheadAttentionOptions options = {});

  /// Attends from x to itself.
  Var operator()(const Var& x, OptionalMode mode = {}, const Var& visible = {}) const;
  Masked operator()(const Masked& x, OptionalMode mode = {}, const Var& visible = {}) const;

  /// For a causal layer: the next steps after those in the cache, to which they are added. There is no dropout.
  Var operator()(const Var& x, KeyValueCache& cache) const;
  Masked operator()(const Masked& x, KeyValueCache& cache) const;

  /// Attends from `query` to `key` and `value`, which have one length.
  template <Value Q, Value K, Value V, class R = Result<Q, K, V>>
  R operator()(const Q& query, const K& key, const V& value, OptionalMode mode = {}, const Var& visible = {}) const {
    return cross(detail::as<R>(query), detail::as<R>(key), detail::as<R>(value), mode, visible);
  }

  Parameter in_proj_weight;               ///< [3 * width, width], for queries, keys and values in that order.
  std::optional<Parameter> in_proj_bias;  ///< [3 * width]
  Linear out_proj;                        ///< From the merged heads to the result.

 private:
  friend class KeyValueCache;

  template <class X> X turned(const X& x, const Var& start) const;
  template <class X> X cross(const X& query, const X& key, const X& value, OptionalMode mode, const Var& visible) const;
  template <class X> X attend(const std::vector<X>& projections, OptionalMode mode, const Var& visible) const;

  std::int64_t heads_;
  bool causal_;
  Dropout dropout_;
  std::optional<RotaryOptions> rotary_;
};

/// Options for a `KeyValueCache`.
struct KeyValueCacheOptions {
  /// The number of sequences, which advance together. One that has no next step is given a hidden one.
  std::int64_t batch = 1;
  /// Part of its cells' names. A layer that is used twice in a model needs two caches, and a Graph two names.
  std::string name = "cache";
};

/// The keys and values of the steps that one causal layer has seen. They are cells outside any store, so copies are the
/// same cache, a `Session` has its own, and an export can take and give them. No gradient passes from step to step.
class KeyValueCache {
 public:
  /// With room for `capacity` steps, after which a call is an error. A step costs the same whatever that is.
  KeyValueCache(const MultiheadAttention& layer, std::int64_t capacity, const KeyValueCacheOptions& options = {});

  /// The i64 number of steps so far, hidden ones included, which is the position of the next.
  Var length() const { return length_; }
  /// Forgets them. A Session has its own steps, which only its `reset` forgets.
  void clear();

 private:
  friend struct MultiheadAttention;

  Parameter owner_;  // The layer's projection.
  State keys_, values_, valid_, length_;
};

/// Options for `TransformerBlock` and `DecoderBlock`.
struct TransformerBlockOptions {
  /// The width inside the feed-forward part; four times the block's if absent.
  std::optional<std::int64_t> feedforward = std::nullopt;
  /// Between the two linear layers of the feed-forward part.
  AnyLayer activation = Activation::relu;
  /// Normalise the input of each part, as GPT-2 does, and not the sum of its input and output.
  bool norm_first = false;
  /// Position i sees only those up to i.
  bool causal = false;
  /// Whether the projections and the norms have biases.
  bool bias = true;
  /// Applies to the attention weights, to the output of each part and after the activation.
  double dropout = 0;
  /// The dropout after the activation, if it is to differ. GPT-2 has none there.
  std::optional<double> activation_dropout = std::nullopt;
  /// The norms' epsilon.
  double epsilon = 1e-5;
  /// Rotary positions in the self-attention.
  std::optional<RotaryOptions> rotary = std::nullopt;
};

/// Self-attention and then a feed-forward part, each with a residual connection and a layer norm. It is PyTorch's
/// TransformerEncoderLayer, and with `{.activation = Activation::gelu, .norm_first = true, .causal = true}` a GPT's.
struct TransformerBlock {
  /// `heads` must divide `width`.
  TransformerBlock(const Scope& scope, std::int64_t width, std::int64_t heads,
                   const TransformerBlockOptions& options = {});

  /// x [batch, time, width] to the same shape.
  Var operator()(const Var& x, OptionalMode mode = {}, const Var& visible = {}) const;
  Masked operator()(const Masked& x, OptionalMode mode = {}, const Var& visible = {}) const;
  /// For a causal block: the next steps after those in a cache for `self_attn`, in evaluation mode.
  Var operator()(const Var& x, KeyValueCache& cache) const;
  Masked operator()(const Masked& x, KeyValueCache& cache) const;

  MultiheadAttention self_attn;  ///< The first part.
  /// @{
  /// The feed-forward part.
  Linear linear1, linear2;
  /// @}
  /// @{
  /// One for each part.
  LayerNorm norm1, norm2;
  /// @}

 private:
  template <class X> X transform(const X& x, OptionalMode mode, const Var& visible, KeyValueCache* cache) const;

  Dropout dropout_;              // After the activation.
  Dropout dropout1_, dropout2_;  // After each part.
  AnyLayer activation_;
  bool norm_first_;
};

}  // namespace lacuna::nn
