// Attention, and the ops that language models use around it.
#include <cmath>
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/import/windows.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/slicing.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

constexpr double unseen = -std::numeric_limits<double>::infinity();

// [batch, heads, steps, width], from that or from [batch, steps, heads * width].
Var by_head(const Node& node, int input, std::string_view heads_attribute) {
  const Var& x = node.floating(input);
  if (x.rank() == 4) return x;
  if (x.rank() != 3) fail("input {} must have 3 or 4 axes, not {}", input, x.shape());
  const std::int64_t heads = node.integer(heads_attribute);
  if (heads < 1) fail("{} cannot be {}", heads_attribute, heads);
  return transpose(reshape(x, {extent(x, 0), extent(x, 1), heads, extent(x, 2) / heads}), 1, 2);
}

Var laid_out_like(const Var& x, const Var& y) { return x.rank() == 4 ? y : flatten(transpose(y, 1, 2), 2); }

// x [batch, heads, ...] with each head repeated for the neighbouring query heads that share it.
Var for_each_query_head(const Var& x, const Var& query_heads) {
  const Var repeats = query_heads / extent(x, 1);
  if (number_in(repeats) == 1) return x;
  Entries sizes = sizes_of(x);
  sizes.insert(sizes.begin() + 2, repeats);
  return flatten(broadcast_to(unsqueeze(x, 2), list_of(sizes)), 1, 2);
}

Var inverse_root_of_width(const Var& query) { return rsqrt(cast(extent(query, -1), query.dtype())); }

// A mask may be for the first keys alone, and then hides the rest.
Var over_all_keys(const Var& mask, const Var& keys) {
  const Var lacking = keys - extent(mask, -1);
  if (number_in(lacking) == 0) return mask;
  return pad(mask, {{0, lacking}},
             is_floating(mask.dtype()) ? full({}, unseen, mask.dtype()) : zeros({}, mask.dtype()));
}

// Booleans that broadcast to [batch, heads, queries, keys]. It has no value if every query sees every key.
Var seen_keys(const Node& node, const Var& queries, const Var& keys) {
  Var seen;
  const auto require = [&](const Var& condition) {
    seen = seen.has_value() ? logical_and(seen, condition) : condition;
  };
  if (node.has_input(3) && node[3].dtype() == DType::boolean) require(over_all_keys(node[3], keys));
  if (node.flag("is_causal")) {
    node.reserve({queries, keys}, DType::boolean);
    const Var past = node.has_input(4) ? extent(node[4], 2) : entry(0);
    require(less_equal(positions(node, keys), unsqueeze(positions(node, queries) + past, 1)));
  }
  if (node.has_input(6)) require(less(positions(node, keys), along(node[6], 0, 4)));
  return seen;
}

// It takes (query, key, value, mask, past key, past value, counts of keys).
std::vector<Var> attended(const Node& node) {
  const auto after_past = [&](int past, const Var& x) { return node.has_input(past) ? concat({node[past], x}, 2) : x; };
  const Var query = by_head(node, 0, "q_num_heads");
  const Var all_keys = after_past(4, by_head(node, 1, "kv_num_heads"));
  const Var all_values = after_past(5, by_head(node, 2, "kv_num_heads"));
  const Var key = for_each_query_head(all_keys, extent(query, 1));
  const Var value = for_each_query_head(all_values, extent(query, 1));
  const Var seen = seen_keys(node, extent(query, 2), extent(key, 2));
  const bool has_bias = node.has_input(3) && node[3].dtype() != DType::boolean;
  const double cap = node.real("softcap", 0);
  const std::optional<double> scale = node.has("scale") ? std::optional(node.real("scale", 1)) : std::nullopt;
  if (!has_bias && cap <= 0 && !node.wants_output(3))
    return {laid_out_like(node[0], attention(query, key, value, {.mask = seen, .scale = scale})), all_keys, all_values};

  const Var scores = matmul(scale ? query * *scale : query * inverse_root_of_width(query), transpose(key));
  const Var capped = cap > 0 ? cap * tanh(scores / cap) : scores;
  Var biased = has_bias ? capped + over_all_keys(cast(node[3], scores.dtype()), extent(key, 2)) : capped;
  if (seen.has_value()) biased = where(seen, biased, unseen);
  // As in `attention`, a query that sees no key gives zeros.
  const Var shares = softmax(Masked(biased, not_equal(biased, unseen))).zero_filled();
  const std::array stages{scores, capped, biased, shares};
  return {laid_out_like(node[0], matmul(shares, value)), all_keys, all_values,
          stages[node.integer("qk_matmul_output_mode", 0)]};
}

Var rotated(const Node& node) {
  const Var x = by_head(node, 0, "num_heads");
  const std::int64_t given = node.integer("rotary_embedding_dim", 0);
  const std::optional<std::int64_t> width = given != 0 ? given : number_in(extent(x, 3));
  if (!width) node.refuse("with heads whose width is not fixed");
  const auto at_each_step = [&](int cache) {
    return unsqueeze(node.has_input(3) ? take(node[cache], node[3]) : node[cache], 1);
  };
  const Var cosine = at_each_step(1);
  const Var sine = at_each_step(2);
  const bool is_interleaved = node.flag("interleaved");
  const Var a = x(ellipsis, is_interleaved ? Slice{0, *width, 2} : Slice{0, *width / 2});
  const Var b = x(ellipsis, is_interleaved ? Slice{1, *width, 2} : Slice{*width / 2, *width});
  const std::vector<Var> parts{cosine * a - sine * b, sine * a + cosine * b};
  const Var turned = is_interleaved ? flatten(stack(parts, -1), -2) : concat(parts, -1);
  return laid_out_like(node[0], given == 0 ? turned : concat({turned, x(ellipsis, Slice{*width})}, -1));
}

// It takes (query, key, value, state, logarithm of the decay, rate). The state is [batch, heads, key width, value
// width].
std::vector<Var> linearly_attended(const Node& node) {
  const std::string_view rule = node.text("update_rule", "gated_delta");
  const bool decays = rule.starts_with("gated");
  const bool corrects = rule.ends_with("delta");
  const Var query = by_head(node, 0, "q_num_heads");
  const Var key = by_head(node, 1, "kv_num_heads");
  const Var value = by_head(node, 2, "kv_num_heads");
  const Var first =
      node.has_input(3)
          ? node[3]
          : broadcast_to(zeros({}, key.dtype()), {extent(key, 0), extent(key, 1), extent(key, 3), extent(value, 3)});
  const Var kept = decays ? exp(by_head(node, 4, "kv_num_heads")) : key;
  const Var rate = corrects ? unsqueeze(transpose(node[5]), -1) : key;
  const auto read = [](const Var& state, const Var& with) { return squeeze(matmul(unsqueeze(with, 2), state), 2); };
  const auto step = [&](Var state, const std::tuple<Var, Var, Var, Var, Var>& row) {
    const auto& [q, k, v, share, beta] = row;
    if (decays) state *= unsqueeze(share, -1);
    state += unsqueeze(k, -1) * unsqueeze(corrects ? beta * (v - read(state, k)) : v, 2);
    return std::tuple{state, read(for_each_query_head(state, extent(q, 1)), q)};
  };
  const auto [last, outputs] = scan(step, first, std::tuple{query, key, value, kept, rate}, {.axis = 2});
  const double scale = node.real("scale", 0);
  return {laid_out_like(node[0], scale != 0 ? outputs * scale : outputs * inverse_root_of_width(query)), last};
}

std::vector<Var> causally_convolved(const Node& node) {
  const Var& x = node.floating(0);
  if (x.rank() != 3 || node[1].rank() != 3) fail("needs 3 axes in both {} and {}", x.shape(), node[1].shape());
  if (!node[1].shape().is_fixed()) node.refuse("with a weight whose shape is not fixed");
  const std::int64_t remembered = node[1].shape()[2] - 1;
  const Var whole = node.has_input(3) ? concat({node[3], x}, 2) : pad(x, {{remembered, 0}});
  const Var y = convolve(node, whole, node[1], node.optional(2), {{1}, {1}, Dims{0, 0}}, node[1].shape()[0]);
  return {node.text("activation", "none") == "none" ? y : silu(y),
          whole(ellipsis, remembered > 0 ? Slice{-remembered} : Slice{0, 0})};
}

Var updated_cache(const Node& node) {
  const int rank = node[0].rank();
  const int axis = detail::resolve_axis(node.axis("axis", -2), rank);
  Var indices = along(positions(node, extent(node[1], axis)), axis, rank);
  if (node.has_input(2)) indices += along(node[2], 0, rank);
  if (node.text("mode", "linear") == "circular") indices = mod(indices, extent(node[0], axis));
  return scatter(node[0], broadcast_to(indices, list_of(sizes_of(node[1]))), node[1], axis);
}

constexpr Converter attention_converters[] = {
    {"Attention",
     attended,
     {term, term, term, setting, term, term, setting},
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode=0|1|2|3 scale softcap softmax_precision"},
    {"CausalConvWithState", causally_convolved, {term, weight, weight, term}, "activation=none|silu|swish"},
    {"LinearAttention",
     linearly_attended,
     {term, term, term, term, term, term},
     "chunk_size kv_num_heads q_num_heads scale update_rule=linear|gated|delta|gated_delta"},
    {"RotaryEmbedding", rotated, {term, setting, setting, setting}, "interleaved num_heads rotary_embedding_dim"},
    {"TensorScatter", updated_cache, {term, term, setting}, "axis mode=linear|circular"},
};

}  // namespace

Family onnx_attention() { return attention_converters; }

}  // namespace lacuna::interop::importing
