#include "ops/src/neural/attention.hpp"

#include "autodiff/src/engine/integers.hpp"
#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/table.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

enum AttentionInput : std::uint8_t { query_input, key_input, value_input, scale_input, visible_input };

struct AttentionSettings {
  bool causal = false;
  Fields fields() { return {{"causal", &causal}}; }
};

constexpr BackwardArity attention_arity{.gradients = 3};

std::int64_t positions(const TensorView& x) { return x.shape().dims()[x.rank() - 2]; }
std::int64_t width(const TensorView& x) { return x.shape().dims().back(); }

// Throws unless the operands fit.
Shape attention_shape(const TensorView& query, const TensorView& key, const TensorView& value, const TensorView* mask) {
  require_floating(query.dtype());
  Shape heads;
  for (const TensorView* operand : {&query, &key, &value}) {
    require_same_dtype(query.dtype(), operand->dtype());
    if (operand->rank() < 2) fail("needs operands [..., positions, width], not {}", operand->shape());
    heads = broadcast_shapes(heads, Shape(extents(operand->shape(), 0, operand->rank() - 2)));
  }
  if (!extents_agree(width(query), width(key))) fail("queries are {} wide and keys {}", width(query), width(key));
  if (!extents_agree(positions(key), positions(value))) {
    fail("there are {} keys and {} values", positions(key), positions(value));
  }
  Dims result = heads.dims();
  result.append(Dims{positions(query), positions(key)});
  require_mask(mask, result);
  result.back() = width(value);
  return result;
}

kernels::Attention attention_job(const Call& call) {
  return {call[query_input],
          call[key_input],
          call[value_input],
          call[scale_input],
          mask_at(call, visible_input),
          call.attributes.as<AttentionSettings>().causal};
}

// `visible`, less what a causal attention may not see.
Var visible_in_time(const Var& query, const Var& key, const Var& visible, bool causal) {
  if (!causal) return visible;
  return both(visible, less_equal(arange(extent(key, -2)), unsqueeze(arange(extent(query, -2)), -1)));
}

Var scores_of(const Var& query, const Var& key, const Var& scale) { return matmul(query, transpose(key)) * scale; }

Masked weights_of(const Var& scores, const Var& visible) {
  // The mask may have leading axes that only the values have.
  return softmax(MaskedAccess::make(visible.has_value() ? where(visible, scores, 0) : scores, visible));
}

extern const Op attention_backward_op;

constexpr Op attention_op{
    .name = "attention",
    .inputs = {visible_input, visible_input + 1},
    .attributes = defaults<AttentionSettings>,
    .saves = Saves::inputs,
    .infer =
        [](const Call& call, Specs& specs) {
          const kernels::Attention job = attention_job(call);
          specs.push_back({job.query.dtype(), attention_shape(job.query, job.key, job.value, job.visible)});
          require_spec("the scale", job.scale, job.query.dtype(), {});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::attention(attention_job(call), *out[0]); },
    .signature = "(..., q, d), (..., k, d), (..., k, v), (), (..., q, k)",
    .gradient = gradient_by<attention_backward_op, attention_arity>,
    .composed = [](std::span<const Var> inputs, const Attributes& attributes) -> VarList {
      const Var& query = inputs[query_input];
      const Var& key = inputs[key_input];
      const Var visible =
          visible_in_time(query, key, mask_at(inputs, visible_input), attributes.as<AttentionSettings>().causal);
      return {
          matmul(weights_of(scores_of(query, key, inputs[scale_input]), visible).zero_filled(), inputs[value_input])};
    },
};

constexpr Op attention_backward_op = backward_op<attention_op, attention_arity>(
    "attention_backward",
    [](const Call& call, Outputs out) {
      kernels::attention_backward(attention_job(forward_call(call, attention_arity)), call[0],
                                  {*out[0], *out[1], *out[2]});
    },
    "(..., q, v), (..., q, d), (..., k, d), (..., k, v), (), (..., q, k)");

// The ops that prepare the masks would otherwise be the ones to complain.
void check_operands(std::string_view name, const Var& query, const Var& key, const Var& value, const Var& mask) {
  const auto view = [](const Var& x) { return &VarAccess::tensor(x).view(); };
  with_context(
      [&] {
        return describe_call(name, with_mask({query, key, value}, mask));
      },
      [&] { attention_shape(*view(query), *view(key), *view(value), mask.has_value() ? view(mask) : nullptr); });
}

Var scale_of(const Var& query, const AttentionOptions& options) {
  if (options.scale) return scalar_beside(query, *options.scale);
  return rsqrt(cast(maximum(extent(query, -1), 1), query.dtype()));
}

// Which keys or values are valid: [..., 1, keys].
Var valid_columns(const Masked& x) { return has_mask(x) ? transpose(valid_rows(x)) : Var(); }

// Which queries see a key: [..., queries, 1], or no value if all do.
Var seeing_queries(const Var& query, const Var& key, const Var& visible, bool causal) {
  const std::int64_t keys = positions(VarAccess::tensor(key));
  Var has_keys = keys > 0 ? Var() : greater(extent(key, -2), 0);
  // Being causal hides no query by itself, since each sees the first key.
  if (!visible.has_value()) return has_keys;
  const Var pairs = visible_in_time(query, key, visible, causal);
  return both(has_keys, pairs.rank() == 0 ? pairs : max(pairs, -1, {.keep_dims = true}));
}

// The same options, with an offset turned into a mask.
AttentionOptions without_offset(const Var& query, const Var& key, const AttentionOptions& options) {
  if (!options.offset) return options;
  if (!options.causal) fail("attention: an offset needs `causal`");
  if (numbers_in(*options.offset).size() != 1) fail("attention: the offset must be one number");
  const Var last_seen = unsqueeze(arange(extent(query, -2)) + to_var(*options.offset), -1);
  return {.mask = both(options.mask, less_equal(arange(extent(key, -2)), last_seen)), .scale = options.scale};
}

Var attend(const Var& query, const Var& key, const Var& value, const Var& visible, const AttentionOptions& options) {
  return apply(attention_op, with_mask({query, key, value, scale_of(query, options)}, visible),
               AttentionSettings{options.causal});
}

}  // namespace

OpList attention_ops() { return {&attention_op, &attention_backward_op}; }

Masked masked_attention(const Masked& query, const Masked& key, const Masked& value, const AttentionOptions& options) {
  check_operands("attention", raw_values(query), raw_values(key), raw_values(value), options.mask);
  const AttentionOptions plain = without_offset(raw_values(query), raw_values(key), options);
  const Var visible = both(plain.mask, both(valid_columns(key), valid_columns(value)));
  return MaskedAccess::make(
      attend(query.zero_filled(), key.zero_filled(), value.zero_filled(), visible, plain),
      both(valid_rows(query), seeing_queries(raw_values(query), raw_values(key), visible, plain.causal)));
}

Masked masked_attention_weights(const Masked& query, const Masked& key, const AttentionOptions& options) {
  check_operands("attention_weights", raw_values(query), raw_values(key), raw_values(key), options.mask);
  const AttentionOptions plain = without_offset(raw_values(query), raw_values(key), options);
  const Var queries = query.zero_filled();
  const Var keys = key.zero_filled();
  const Var scores = scores_of(queries, keys, scale_of(queries, options));
  const Var allowed = plain.mask.has_value() ? fitted_to(plain.mask, scores) : Var();
  const Var visible = both(allowed, both(valid_rows(query), valid_columns(key)));
  return weights_of(scores, visible_in_time(queries, keys, visible, plain.causal));
}

}  // namespace detail

Var attention(const Var& query, const Var& key, const Var& value, const AttentionOptions& options) {
  detail::check_operands("attention", query, key, value, options.mask);
  const AttentionOptions plain = detail::without_offset(query, key, options);
  return detail::attend(query, key, value, plain.mask, plain);
}

}  // namespace lacuna
