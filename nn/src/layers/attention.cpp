#include "lacuna/nn/layers/attention.hpp"

#include "autodiff/src/masked/access.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/layers/building.hpp"

// After a projection all features of a position are valid or hidden together. So the heads are split and merged on the
// plain values, and the mask keeps its one entry for each position.
namespace lacuna::nn {
namespace {

using detail::MaskedAccess;
using detail::positive;

std::int64_t checked_heads(const Scope& scope, std::int64_t width, std::int64_t heads) {
  if (positive(scope, "width", width) % positive(scope, "heads", heads) != 0) {
    detail::fail("layer {:?}: {} heads do not divide the width {}", scope.name(), heads, width);
  }
  return heads;
}

/// Cuts projections [batch, time, parts * width] into `parts` views [batch, heads, time, width / heads].
std::vector<Var> split_heads(const MultiheadAttention& layer, const Var& x, int parts) {
  const std::int64_t head_width = layer.in_proj_weight.shape()[1] / layer.heads;
  std::vector<Var> views = split(reshape(x, {extent(x, 0), extent(x, 1), parts * layer.heads, head_width}),
                                 std::vector(parts, layer.heads), 2);
  for (Var& view : views) view = transpose(view, 1, 2);
  return views;
}

std::vector<Masked> split_heads(const MultiheadAttention& layer, const Masked& x, int parts) {
  const Var positions = detail::has_mask(x) ? detail::small_mask(x)(Slice{}, new_axis, Slice{}, Slice{0, 1}) : Var();
  std::vector<Masked> views;
  for (const Var& view : split_heads(layer, detail::raw_values(x), parts)) {
    views.push_back(MaskedAccess::make(view, positions));
  }
  return views;
}

template <class X>
std::vector<X> project(const MultiheadAttention& layer, const X& x, const Var& weight, const Var& bias, int parts) {
  if (x.rank() != 3) detail::fail("MultiheadAttention takes sequences [batch, time, width], not {}", x.shape());
  return split_heads(layer, linear(x, weight, bias), parts);
}

/// Merges [batch, heads, time, width / heads] and projects it.
Var project_out(const MultiheadAttention& layer, const Var& x) {
  return layer.out_proj(flatten(transpose(x, 1, 2), 2));
}

Masked project_out(const MultiheadAttention& layer, const Masked& x) {
  const Var positions = detail::has_mask(x) ? unsqueeze(any(detail::small_mask(x), {1, 3}), -1) : Var();
  return MaskedAccess::make(project_out(layer, x.zero_filled()), positions);
}

/// The slower way to attend, which has the weights in hand.
Masked attend_with_dropout(const Dropout& dropout, const Masked& query, const Masked& key, const Masked& value,
                           const AttentionOptions& options) {
  const Masked key_with_value = detail::has_mask(value) ? mask(key, detail::small_mask(value)) : key;
  return matmul(dropout(attention_weights(query, key_with_value, options), Mode::training), value);
}

Var attend_with_dropout(const Dropout& dropout, const Var& query, const Var& key, const Var& value,
                        const AttentionOptions& options) {
  return matmul(dropout(attention_weights(query, key, options).zero_filled(), Mode::training), value);
}

template <class X>
X attend(const MultiheadAttention& layer, const std::vector<X>& projections, OptionalMode mode, const Var& visible) {
  const AttentionOptions options{.causal = layer.causal, .mask = visible};
  const X& query = projections[0];
  const X& key = projections[1];
  const X& value = projections[2];
  return project_out(layer, layer.dropout.is_active(mode)
                                ? attend_with_dropout(layer.dropout, query, key, value, options)
                                : attention(query, key, value, options));
}

template <class X>
X attend_to_self(const MultiheadAttention& layer, const X& x, OptionalMode mode, const Var& visible) {
  return attend(layer, project(layer, x, layer.in_proj_weight, detail::read_optional(layer.in_proj_bias), 3), mode,
                visible);
}

template <class X> X transform(const TransformerBlock& block, const X& x, OptionalMode mode, const Var& visible) {
  const auto attended = [&](const X& h) { return block.dropout1(block.self_attn(h, mode, visible), mode); };
  const auto fed_forward = [&](const X& h) {
    return block.dropout2(block.linear2(block.dropout(block.activation(block.linear1(h), mode), mode)), mode);
  };
  if (block.norm_first) {
    const X h = x + attended(block.norm1(x));
    return h + fed_forward(block.norm2(h));
  }
  const X h = block.norm1(x + attended(x));
  return block.norm2(h + fed_forward(h));
}

}  // namespace

MultiheadAttention::MultiheadAttention(const Scope& scope, std::int64_t width, std::int64_t head_count,
                                       MultiheadAttentionOptions options)
    : heads(checked_heads(scope, width, head_count)),
      causal(options.causal),
      in_proj_weight(
          scope.parameter("in_proj_weight", {detail::multiply_extents(3, width), width}, init::glorot_uniform())),
      in_proj_bias(detail::parameter_if(options.bias, scope, "in_proj_bias", {3 * width}, init::constant(0))),
      out_proj(scope / "out_proj", width, width, {.bias = options.bias}),
      dropout(scope / "dropout", options.dropout) {
  if (out_proj.bias) scope.initialize(*out_proj.bias, init::constant(0));
}

Var MultiheadAttention::operator()(const Var& x, OptionalMode mode, const Var& visible) const {
  return attend_to_self(*this, x, mode, visible);
}

Masked MultiheadAttention::operator()(const Masked& x, OptionalMode mode, const Var& visible) const {
  return attend_to_self(*this, x, mode, visible);
}

template <class X>
X MultiheadAttention::cross(const X& query, const X& key, const X& value, OptionalMode mode, const Var& visible) const {
  const std::vector<Var> weights = split(in_proj_weight, 3);
  const std::vector<Var> biases = in_proj_bias ? split(*in_proj_bias, 3) : std::vector<Var>(3);
  std::vector<X> projections;
  for (const X* input : {&query, &key, &value}) {
    const std::size_t part = projections.size();
    projections.push_back(project(*this, *input, weights[part], biases[part], 1).front());
  }
  return attend(*this, projections, mode, visible);
}

template Var MultiheadAttention::cross(const Var&, const Var&, const Var&, OptionalMode, const Var&) const;
template Masked MultiheadAttention::cross(const Masked&, const Masked&, const Masked&, OptionalMode, const Var&) const;

TransformerBlock::TransformerBlock(const Scope& scope, std::int64_t width, std::int64_t heads,
                                   const TransformerBlockOptions& options)
    : self_attn(scope / "self_attn", width, heads,
                {.causal = options.causal, .bias = options.bias, .dropout = options.dropout}),
      linear1(scope / "linear1", width, options.feedforward.value_or(4 * width), {.bias = options.bias}),
      linear2(scope / "linear2", linear1.weight.shape()[0], width, {.bias = options.bias}),
      norm1(scope / "norm1", width, {.epsilon = options.epsilon, .bias = options.bias}),
      norm2(scope / "norm2", width, {.epsilon = options.epsilon, .bias = options.bias}),
      dropout(scope / "dropout", options.activation_dropout.value_or(options.dropout)),
      dropout1(scope / "dropout1", options.dropout),
      dropout2(scope / "dropout2", options.dropout),
      activation(options.activation),
      norm_first(options.norm_first) {}

Var TransformerBlock::operator()(const Var& x, OptionalMode mode, const Var& visible) const {
  return transform(*this, x, mode, visible);
}

Masked TransformerBlock::operator()(const Masked& x, OptionalMode mode, const Var& visible) const {
  return transform(*this, x, mode, visible);
}

}  // namespace lacuna::nn
