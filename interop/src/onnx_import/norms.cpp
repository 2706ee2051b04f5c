// The normalisations that `layer_norm` and a batch norm do not cover.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

Var group_normalised(const Node& node) {
  const Var& x = node.floating(0);
  if (x.rank() < 2) fail("needs [batch, channels, ...], not {}", x.shape());
  const std::int64_t groups = node.integer("num_groups");
  if (groups < 1) fail("num_groups cannot be {}", groups);
  const Entries sizes = sizes_of(x);
  Var each = sizes[1] / groups;
  for (int axis = 2; axis < x.rank(); ++axis) each *= sizes[axis];
  const Var plain = layer_norm(reshape(x, {sizes[0], groups, each}), {}, {}, {.epsilon = node.real("epsilon", 1e-5)});
  // Its first form had a scale and a bias for each group, and not for each channel.
  const auto scaled = [&](const Var& y) { return y * along(node[1], 1, y.rank()) + along(node[2], 1, y.rank()); };
  return node.opset() < 21 ? reshape(scaled(plain), list_of(sizes)) : scaled(reshape(plain, list_of(sizes)));
}

Var rms_normalised(const Node& node) {
  const Var& x = node.floating(0);
  const NormOptions options{node.real("epsilon", 1e-5), detail::resolve_axis(node.axis("axis", -1), x.rank())};
  const Shape row(detail::extents(x.shape(), options.first_axis, x.rank()));
  if (node[1].shape() == row && node[1].dtype() == x.dtype()) return rms_norm(x, node[1], options);
  return cast(rms_norm(x, {}, options), node[1].dtype()) * node[1];
}

Var lp_normalised(const Node& node) {
  const Var& x = node.floating(0);
  const int axis = node.axis("axis", -1);
  const Var length =
      node.integer("p", 2) == 1 ? norm1(x, axis, {.keep_dims = true}) : norm2(x, axis, {.keep_dims = true});
  return x / where(equal(length, 0), 1, length);
}

Var standardised(const Node& node) {
  const Var& x = node.floating(0);
  const Dims axes = node.integers("axes", {0, 2, 3});
  const Var centred = x - mean(x, axes, {.keep_dims = true});
  constexpr double epsilon = 1e-9;
  return centred / (sqrt(mean(square(centred), axes, {.keep_dims = true})) + epsilon);
}

Var response_normalised(const Node& node) {
  const Var x = moved_axis(node.floating(0), 1, -1);
  const std::int64_t size = node.integer("size");
  if (size < 1) fail("the size cannot be {}", size);
  node.reserve_ops(size);
  const Var squares = pad(square(x), {{(size - 1) / 2, size / 2}});
  Var total = squares(ellipsis, Slice{size - 1});
  for (std::int64_t start = 0; start + 1 < size; ++start) total += squares(ellipsis, Slice{start, start + 1 - size});
  const Var base = node.real("bias", 1) + node.real("alpha", 1e-4) / static_cast<double>(size) * total;
  return moved_axis(x / pow(base, node.real("beta", 0.75)), -1, 1);
}

constexpr Converter norms_converters[] = {
    {"GroupNormalization", group_normalised, {term, weight, weight}, "epsilon num_groups stash_type=1|10|16"},
    {"LpNormalization", lp_normalised, {term}, "axis p=1|2"},
    {"LRN", response_normalised, {term}, "alpha beta bias size"},
    {"MeanVarianceNormalization", standardised, {term}, "axes"},
    {"RMSNormalization", rms_normalised, {term, weight}, "axis epsilon stash_type=1|10|16"},
};

}  // namespace

Family onnx_norms() { return norms_converters; }

}  // namespace lacuna::interop::importing
