// The blocks of a transformer.
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/nn/layers/attention.hpp"
#include "lacuna/nn/layers/decoder.hpp"

namespace lacuna::nn {
namespace {

template <class X, class Part> X with_residual(const X& x, const LayerNorm& norm, bool norm_first, const Part& part) {
  return norm_first ? x + part(norm(x)) : norm(x + part(x));
}

MultiheadAttentionOptions self_attention(const TransformerBlockOptions& options, bool causal) {
  return {.causal = causal, .bias = options.bias, .dropout = options.dropout, .rotary = options.rotary};
}

}  // namespace

TransformerBlock::TransformerBlock(const Scope& scope, std::int64_t width, std::int64_t heads,
                                   const TransformerBlockOptions& options)
    : self_attn(scope / "self_attn", width, heads, self_attention(options, options.causal)),
      linear1(scope / "linear1", width, options.feedforward.value_or(4 * width), {.bias = options.bias}),
      linear2(scope / "linear2", linear1.weight.shape()[0], width, {.bias = options.bias}),
      norm1(scope / "norm1", width, {.epsilon = options.epsilon, .bias = options.bias}),
      norm2(scope / "norm2", width, {.epsilon = options.epsilon, .bias = options.bias}),
      dropout_(scope / "dropout", options.activation_dropout.value_or(options.dropout)),
      dropout1_(scope / "dropout1", options.dropout),
      dropout2_(scope / "dropout2", options.dropout),
      activation_(options.activation),
      norm_first_(options.norm_first) {}

template <class X>
X TransformerBlock::transform(const X& x, OptionalMode mode, const Var& visible, KeyValueCache* cache) const {
  const X attended = with_residual(x, norm1, norm_first_, [&](const X& h) {
    return dropout1_(cache != nullptr ? self_attn(h, *cache) : self_attn(h, mode, visible), mode);
  });
  return with_residual(attended, norm2, norm_first_, [&](const X& h) {
    return dropout2_(linear2(dropout_(activation_(linear1(h), mode), mode)), mode);
  });
}

Var TransformerBlock::operator()(const Var& x, OptionalMode mode, const Var& visible) const {
  return transform(x, mode, visible, nullptr);
}

Masked TransformerBlock::operator()(const Masked& x, OptionalMode mode, const Var& visible) const {
  return transform(x, mode, visible, nullptr);
}

Var TransformerBlock::operator()(const Var& x, KeyValueCache& cache) const {
  return transform(x, Mode::evaluation, {}, &cache);
}

Masked TransformerBlock::operator()(const Masked& x, KeyValueCache& cache) const {
  return transform(x, Mode::evaluation, {}, &cache);
}

DecoderBlock::DecoderBlock(const Scope& scope, std::int64_t width, std::int64_t heads,
                           const TransformerBlockOptions& options)
    : self_attn(scope / "self_attn", width, heads, self_attention(options, true)),
      multihead_attn(scope / "multihead_attn", width, heads, {.bias = options.bias, .dropout = options.dropout}),
      linear1(scope / "linear1", width, options.feedforward.value_or(4 * width), {.bias = options.bias}),
      linear2(scope / "linear2", linear1.weight.shape()[0], width, {.bias = options.bias}),
      norm1(scope / "norm1", width, {.epsilon = options.epsilon, .bias = options.bias}),
      norm2(scope / "norm2", width, {.epsilon = options.epsilon, .bias = options.bias}),
      norm3(scope / "norm3", width, {.epsilon = options.epsilon, .bias = options.bias}),
      dropout_(scope / "dropout", options.activation_dropout.value_or(options.dropout)),
      dropout1_(scope / "dropout1", options.dropout),
      dropout2_(scope / "dropout2", options.dropout),
      dropout3_(scope / "dropout3", options.dropout),
      activation_(options.activation),
      norm_first_(options.norm_first) {}

template <class X> X DecoderBlock::decode(const X& x, const X& memory, OptionalMode mode, KeyValueCache* cache) const {
  const X attended = with_residual(x, norm1, norm_first_, [&](const X& h) {
    return dropout1_(cache != nullptr ? self_attn(h, *cache) : self_attn(h, mode), mode);
  });
  const X informed = with_residual(attended, norm2, norm_first_, [&](const X& h) {
    return dropout2_(multihead_attn(h, memory, memory, mode), mode);
  });
  return with_residual(informed, norm3, norm_first_, [&](const X& h) {
    return dropout3_(linear2(dropout_(activation_(linear1(h), mode), mode)), mode);
  });
}

template Var DecoderBlock::decode(const Var&, const Var&, OptionalMode, KeyValueCache*) const;
template Masked DecoderBlock::decode(const Masked&, const Masked&, OptionalMode, KeyValueCache*) const;

}  // namespace lacuna::nn
