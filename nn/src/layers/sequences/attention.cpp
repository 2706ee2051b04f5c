#include "lacuna/nn/layers/attention.hpp"

#include "autodiff/src/ops/cache/cache.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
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

Shape cached_shape(const MultiheadAttention& layer, std::int64_t heads, std::int64_t capacity,
                   const KeyValueCacheOptions& options) {
  detail::require_positive("KeyValueCache: capacity", static_cast<double>(capacity));
  detail::require_positive("KeyValueCache: batch", static_cast<double>(options.batch));
  return {options.batch, heads, capacity, layer.in_proj_weight.shape()[1] / heads};
}

/// It is named after the layer, as in "blocks.0.self_attn.cache.keys".
State cache_cell(const Parameter& projection, std::string_view cache, std::string_view role, const Shape& shape,
                 DType dtype) {
  const std::string& name = projection.name();
  return {fmt::format("{}{}.{}", name.substr(0, name.rfind('.') + 1), cache, role), Tensor::zeros(shape, dtype)};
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
      dropout_(scope / "dropout", options.dropout),
      rotary_(options.rotary) {
  if (rotary_ && width / heads % 2 != 0)
    detail::fail("layer {:?}: rotary positions need heads of an even width, not {}", scope.name(), width / heads);
  if (out_proj.bias) scope.initialize(*out_proj.bias, init::constant(0));
}

// `start` is the position of the first step, or has no value for 0.
template <class X> X MultiheadAttention::turned(const X& x, const Var& start) const {
  if (!rotary_) return x;
  const Var steps = arange(extent(x, -2));
  return rotary_embedding(x, start.has_value() ? start + steps : steps, *rotary_);
}

template <class X>
X MultiheadAttention::attend(const std::vector<X>& projections, OptionalMode mode, const Var& visible) const {
  const AttentionOptions options{.causal = causal_, .mask = visible};
  const X query = turned(projections[0], {});
  const X key = turned(projections[1], {});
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

KeyValueCache::KeyValueCache(const MultiheadAttention& layer, std::int64_t capacity,
                             const KeyValueCacheOptions& options)
    : owner_(layer.in_proj_weight),
      keys_(cache_cell(owner_, options.name, "keys", cached_shape(layer, layer.heads_, capacity, options),
                       owner_.dtype())),
      values_(cache_cell(owner_, options.name, "values", keys_.shape(), owner_.dtype())),
      valid_(cache_cell(owner_, options.name, "valid", {options.batch, 1, capacity, 1}, DType::boolean)),
      length_(cache_cell(owner_, options.name, "length", {}, DType::i64)) {
  if (!layer.causal_) detail::fail("KeyValueCache: the layer must be causal, or later steps would change earlier ones");
}

void KeyValueCache::clear() { length_.assign(Tensor::zeros({}, DType::i64)); }

Var MultiheadAttention::operator()(const Var& x, KeyValueCache& cache) const {
  return (*this)(Masked(x), cache).zero_filled();
}

Masked MultiheadAttention::operator()(const Masked& x, KeyValueCache& cache) const {
  if (!cache.owner_.is(in_proj_weight)) {
    detail::fail("MultiheadAttention: the cache was made for the layer of {:?}, and each layer needs its own",
                 cache.owner_.name());
  }
  const std::vector<Masked> heads = project(x, in_proj_weight, detail::read_optional(in_proj_bias), heads_, 3);
  const std::int64_t batch = cache.keys_.shape()[0];
  if (!detail::extents_agree(x.shape().dims()[0], batch))
    detail::fail("MultiheadAttention: the cache is for a batch of {}, and x is {}", batch, x.shape());
  const Var start = cache.length();
  const Var count = extent(x, 1);
  const detail::KeysAndValues steps{turned(heads[1].zero_filled(), start), heads[2].zero_filled(),
                                    broadcast_to(detail::mask_or_true(heads[1]), {batch, 1, count, 1})};
  const Var attended = detail::attention_after({cache.keys_, cache.values_, cache.valid_}, start,
                                               turned(heads[0].zero_filled(), start), steps);
  // A step that is not hidden sees itself at least.
  Masked result = project_out(*this, detail::with_values(heads[0], attended));
  detail::put_rows_in(cache.keys_, steps.keys, start);
  detail::put_rows_in(cache.values_, steps.values, start);
  detail::put_rows_in(cache.valid_, steps.valid, start);
  cache.length_.assign(start + count);
  return result;
}

}  // namespace lacuna::nn
