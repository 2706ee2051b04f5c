#include "lacuna/nn/layers/attention.hpp"

#include "autodiff/src/ops/masks.hpp"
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

std::int64_t checked_width(const Scope& scope, std::int64_t width, std::int64_t heads) {
  if (positive(scope, "width", width) % positive(scope, "heads", heads) != 0) {
    detail::fail("layer {:?}: {} heads do not divide the width {}", scope.name(), heads, width);
  }
  return width;
}

/// Cuts projections [batch, time, parts * width] into `parts` views [batch, heads, time, width / heads].
std::vector<Var> split_heads(const Var& x, std::int64_t heads, int parts) {
  const std::int64_t head_width = x.shape()[2] / (parts * heads);
  std::vector<Var> views =
      split(reshape(x, {extent(x, 0), extent(x, 1), parts * heads, head_width}), std::vector(parts, heads), 2);
  for (Var& view : views) view = transpose(view, 1, 2);
  return views;
}

std::vector<Masked> split_heads(const Masked& x, std::int64_t heads, int parts) {
  const Var positions = detail::has_mask(x) ? detail::small_mask(x)(Slice{}, new_axis, Slice{}, Slice{0, 1}) : Var();
  std::vector<Masked> views;
  for (const Var& view : split_heads(detail::raw_values(x), heads, parts)) {
    views.push_back(MaskedAccess::make(view, positions));
  }
  return views;
}

template <class X>
std::vector<X> project(const X& x, const Var& weight, const Var& bias, std::int64_t heads, int parts) {
  if (x.rank() != 3) detail::fail("MultiheadAttention takes sequences [batch, time, width], not {}", x.shape());
  return split_heads(linear(x, weight, bias), heads, parts);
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

}  // namespace

MultiheadAttention::MultiheadAttention(const Scope& scope, std::int64_t width, std::int64_t heads,
                                       MultiheadAttentionOptions options)
    : in_proj_weight(scope.parameter("in_proj_weight",
                                     {detail::multiply_extents(3, checked_width(scope, width, heads)), width},
                                     init::glorot_uniform())),
      in_proj_bias(detail::parameter_if(options.bias, scope, "in_proj_bias", {3 * width}, init::constant(0))),
      out_proj(scope / "out_proj", width, width, {.bias = options.bias}),
      heads_(heads),
      causal_(options.causal),
      dropout_(scope / "dropout", options.dropout) {
  if (out_proj.bias) scope.initialize(*out_proj.bias, init::constant(0));
}

template <class X>
X MultiheadAttention::attend(const std::vector<X>& projections, OptionalMode mode, const Var& visible) const {
  const AttentionOptions options{.causal = causal_, .mask = visible};
  const X& query = projections[0];
  const X& key = projections[1];
  const X& value = projections[2];
  return project_out(*this, dropout_.is_active(mode) ? attend_with_dropout(dropout_, query, key, value, options)
                                                     : attention(query, key, value, options));
}

Var MultiheadAttention::operator()(const Var& x, OptionalMode mode, const Var& visible) const {
  return attend(project(x, in_proj_weight, detail::read_optional(in_proj_bias), heads_, 3), mode, visible);
}

Masked MultiheadAttention::operator()(const Masked& x, OptionalMode mode, const Var& visible) const {
  return attend(project(x, in_proj_weight, detail::read_optional(in_proj_bias), heads_, 3), mode, visible);
}

template <class X>
X MultiheadAttention::cross(const X& query, const X& key, const X& value, OptionalMode mode, const Var& visible) const {
  const std::vector<Var> weights = split(in_proj_weight, 3);
  const std::vector<Var> biases = in_proj_bias ? split(*in_proj_bias, 3) : std::vector<Var>(3);
  std::vector<X> projections;
  for (const X* input : {&query, &key, &value}) {
    const std::size_t part = projections.size();
    projections.push_back(project(*input, weights[part], biases[part], heads_, 1).front());
  }
  return attend(projections, mode, visible);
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
      dropout_(scope / "dropout", options.activation_dropout.value_or(options.dropout)),
      dropout1_(scope / "dropout1", options.dropout),
      dropout2_(scope / "dropout2", options.dropout),
      activation_(options.activation),
      norm_first_(options.norm_first) {}

template <class X> X TransformerBlock::transform(const X& x, OptionalMode mode, const Var& visible) const {
  const auto attended = [&](const X& h) { return dropout1_(self_attn(h, mode, visible), mode); };
  const auto fed_forward = [&](const X& h) {
    return dropout2_(linear2(dropout_(activation_(linear1(h), mode), mode)), mode);
  };
  if (norm_first_) {
    const X h = x + attended(norm1(x));
    return h + fed_forward(norm2(h));
  }
  const X h = norm1(x + attended(x));
  return norm2(h + fed_forward(h));
}

Var TransformerBlock::operator()(const Var& x, OptionalMode mode, const Var& visible) const {
  return transform(x, mode, visible);
}

Masked TransformerBlock::operator()(const Masked& x, OptionalMode mode, const Var& visible) const {
  return transform(x, mode, visible);
}

}  // namespace lacuna::nn
