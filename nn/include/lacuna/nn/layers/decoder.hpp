#pragma once

#include "lacuna/nn/layers/attention.hpp"

namespace lacuna::nn {

/// Causal self-attention, attention to an encoder's `memory`, and a feed-forward part, each with a residual connection
/// and a layer norm. It is PyTorch's TransformerDecoderLayer with a causal mask.
struct DecoderBlock {
  /// `heads` must divide `width`. It is causal whatever the options say, and only its self-attention is rotary.
  DecoderBlock(const Scope& scope, std::int64_t width, std::int64_t heads, const TransformerBlockOptions& options = {});

  /// x [batch, time, width] and memory [batch, other time, width] give the shape of x. No step sees a hidden position
  /// of the memory, and a sample whose memory is all hidden has a hidden result.
  template <Value X, Value M, class R = Result<X, M>>
  R operator()(const X& x, const M& memory, OptionalMode mode = {}) const {
    return decode(detail::as<R>(x), detail::as<R>(memory), mode, nullptr);
  }

  /// The next steps after those in a cache for `self_attn`, in evaluation mode.
  template <Value X, Value M, class R = Result<X, M>>
  R operator()(const X& x, const M& memory, KeyValueCache& cache) const {
    return decode(detail::as<R>(x), detail::as<R>(memory), Mode::evaluation, &cache);
  }

  MultiheadAttention self_attn;       ///< The first part.
  MultiheadAttention multihead_attn;  ///< The second, which reads the memory.
  /// @{
  /// The feed-forward part.
  Linear linear1, linear2;
  /// @}
  /// @{
  /// One for each part.
  LayerNorm norm1, norm2, norm3;
  /// @}

 private:
  template <class X> X decode(const X& x, const X& memory, OptionalMode mode, KeyValueCache* cache) const;

  Dropout dropout_;                         // After the activation.
  Dropout dropout1_, dropout2_, dropout3_;  // After each part.
  AnyLayer activation_;
  bool norm_first_;
};

}  // namespace lacuna::nn
