#include "interop/src/import/idioms.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/einsum.hpp"

namespace lacuna::interop::importing {

Var size_of_value(const Var& x) { return x.shape().is_fixed() ? entry(x.size()) : prod(shape_of(x)); }

Var squeeze_all(const Node& node) {
  if (!node[0].shape().is_fixed()) node.refuse("without axes, of a value whose extents are not all fixed");
  return squeeze(node[0]);
}

Var positions(const Node& node, const Var& count) {
  node.reserve({count}, DType::i64);
  return arange(count);
}

Var range(const Node& node) {
  const std::array bounds{node.scalar(0), node.scalar(1), node.scalar(2)};
  if (std::ranges::none_of(bounds, detail::is_symbolic) && bounds[2].item() != 0) {
    const Var count = ceil((cast(bounds[1], DType::f64) - cast(bounds[0], DType::f64)) / bounds[2].item());
    // `arange` counts in 64 bits, whatever the dtype.
    node.reserve({cast(count, DType::i64)}, DType::i64);
  }
  return arange(bounds[0], bounds[1], bounds[2]);
}

Var along(const Var& list, int axis, int rank) {
  if (list.rank() != 1) fail("expected a list, not {}{}", list.dtype(), list.shape());
  const int trailing = rank - 1 - detail::resolve_axis(axis, rank);
  Dims added;
  for (int i = 1; i <= trailing; ++i) added.push_back(i);
  return added.empty() ? list : unsqueeze(list, added);
}

Var moved_axis(const Var& x, int from, int to) {
  from = detail::resolve_axis(from, x.rank());
  to = detail::resolve_axis(to, x.rank());
  if (from == to) return x;
  Dims order;
  for (int place = 0, next = 0; place < x.rank(); ++place) {
    if (next == from) ++next;
    order.push_back(place == to ? from : next++);
  }
  return permute(x, order);
}

Var marks_at(const Node& node, const Var& indices, const Var& depth, int axis) {
  if (number_in(depth).value_or(0) < 0) fail("the depth {} is negative", depth);
  return equal(unsqueeze(cast(indices, DType::i64), axis), along(positions(node, depth), axis, indices.rank() + 1));
}

Var padded(const Node& node, const Entries& before, const Entries& after, const Var& value,
           std::optional<PadMode> mode) {
  const auto widths_by = [&](const auto& part) {
    std::vector<PadWidth> widths;
    widths.reserve(before.size());
    for (int axis = 0; axis < node[0].rank(); ++axis) widths.push_back({part(before[axis]), part(after[axis])});
    return widths;
  };
  if (!mode)
    return pad(node[0], widths_by(std::identity()), value.has_value() ? as_scalar(value) : zeros({}, node[0].dtype()));
  // These modes list the source of each position.
  for (int axis = 0; axis < node[0].rank(); ++axis)
    node.reserve({extent(node[0], axis) + before[axis] + after[axis]}, DType::i64);
  const auto may_crop = [](const Var& width) { return number_in(width).value_or(-1) < 0; };
  if (std::ranges::none_of(before, may_crop) && std::ranges::none_of(after, may_crop))
    return pad(node[0], widths_by(std::identity()), *mode);
  // What is cropped is no source for the border.
  const Var kept = pad(node[0], widths_by([](const Var& width) { return minimum(width, 0); }));
  return pad(kept, widths_by([](const Var& width) { return maximum(width, 0); }), *mode);
}

Var running_terms(const Node& node, int neutral) {
  const Entries axis = node.entries(1);
  const bool reverse = node.flag("reverse");
  Var terms = node[0];
  if (node.flag("exclusive")) {
    // Shifted, since subtracting each term from its sum would lose digits, and turn an infinity into NaN.
    const Entries shifts = by_axis({entry(reverse ? -1 : 1)}, axis, terms.rank(), 0);
    std::vector<PadWidth> widths;
    for (int i = 0; i < terms.rank(); ++i) {
      const Var shift = pick(equal(extent(terms, i), 0), entry(0), shifts[i]);
      widths.push_back({shift, -shift});
    }
    terms = reshape(pad(terms, widths, neutral), list_of(sizes_of(terms)));
  }
  return terms;
}

Var running_sum(const Node& node) {
  return cumsum(running_terms(node, 0), list_of(node.entries(1)), {.reverse = node.flag("reverse")});
}

Var mean_of_any_dtype(const Var& x, const Axes& axes, ReduceOptions options) {
  if (is_floating(x.dtype())) return mean(x, axes, options);
  const Var total = sum(cast(x, DType::i64), axes, options);
  return cast(total / maximum(size_of_value(x) / maximum(size_of_value(total), 1), 1), x.dtype());
}

Var product_of_any_dtype(const Var& a, const Var& b) {
  if (is_floating(a.dtype())) return matmul(a, b);
  // `einsum` would let an extent of 1 broadcast.
  const bool fits = a.rank() > 0 && b.rank() > 0 &&
                    detail::extents_agree(a.shape().dims().back(), b.shape().dims()[std::max(b.rank() - 2, 0)]);
  if (!fits) fail("cannot multiply {} by {}", a.shape(), b.shape());
  if (b.rank() == 1) return einsum("...j,j->...", a, b);
  return einsum(a.rank() == 1 ? "j,...jk->...k" : "...ij,...jk->...ik", a, b);
}

Var normalised(const Var& x, int axis, const Var& mean, const Var& variance, double epsilon, const Var& scale,
               const Var& bias) {
  const auto lined_up = [&](const Var& list) { return along(cast(list, x.dtype()), axis, x.rank()); };
  return (x - lined_up(mean)) * (lined_up(scale) * rsqrt(lined_up(variance) + epsilon)) + lined_up(bias);
}

Var scaled_elu(const Var& x, double alpha, double gamma) {
  const Var unscaled = alpha == 1 ? elu(x) : where(greater(x, 0), x, alpha * elu(x));
  return gamma == 1 ? unscaled : gamma * unscaled;
}

}  // namespace lacuna::interop::importing
