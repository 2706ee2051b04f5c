#include "lacuna/autodiff/channels.hpp"

#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/unflatten.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"

namespace lacuna {
namespace detail {
namespace {

// So that its square cannot overflow.
constexpr std::int64_t widest_block = std::int64_t{1} << 31;

// The extent of an axis over `parts`. If that is open, it is `unflatten` that refuses a remainder.
Var exact_share(const Var& x, int axis, std::int64_t parts, std::string_view unit) {
  const std::int64_t size = x.shape().dims()[resolve_axis(axis, x.rank())];
  if (size != any_size && size % parts != 0) fail("its {} {} are not a multiple of {}", size, unit, parts);
  return extent(x, axis) / parts;
}

void require_blocks(const Shape& shape, std::int64_t block) {
  if (shape.rank() < 3) fail("needs images (..., C, H, W), not the shape {}", shape);
  if (block < 1 || block > widest_block)
    fail("the block is {} cells wide, and must be from 1 to {}", block, widest_block);
}

// x with its last five axes in the given order.
template <class X> X reordered(const X& x, const Dims& last_five) {
  Dims axes = axis_range(x.rank() - 5);
  for (const std::int64_t axis : last_five) axes.push_back(x.rank() - 5 + axis);
  return permute(x, axes);
}

template <class X> X spread_over_blocks(const X& x, std::int64_t block, DepthOrder order) {
  return composite("depth_to_space", x, [&] {
    require_blocks(x.shape(), block);
    const Var channels = exact_share(values_of(x), -3, block * block, "channels");
    // (..., C, H, block, W, block)
    const X cells = order == DepthOrder::blocks_first
                        ? reordered(unflatten(x, -3, {block, block, channels}), {2, 3, 0, 4, 1})
                        : reordered(unflatten(x, -3, {channels, block, block}), {0, 3, 1, 4, 2});
    return flatten(flatten(cells, -2, -1), -3, -2);
  });
}

template <class X> X stack_blocks(const X& x, std::int64_t block, DepthOrder order) {
  return composite("space_to_depth", x, [&] {
    require_blocks(x.shape(), block);
    const Var rows = exact_share(values_of(x), -2, block, "rows");
    const Var columns = exact_share(values_of(x), -1, block, "columns");
    const X cells = unflatten(unflatten(x, -2, {rows, block}), -1, {columns, block});
    return flatten(reordered(cells, order == DepthOrder::blocks_first ? Dims{2, 4, 0, 1, 3} : Dims{0, 2, 4, 1, 3}), -5,
                   -3);
  });
}

// A list with a number for each channel of x [N, C, ...], in a shape that broadcasts to x.
Var per_channel(std::string_view role, const Var& list, const Var& x) {
  require_spec(role, VarAccess::tensor(list), x.dtype(), x.shape().dims()[1]);
  return reshape(list, joined(extent(x, 1), Dims(x.rank() - 2, 1)));
}

}  // namespace
}  // namespace detail

Masked group_norm(const Masked& x, std::int64_t groups, const Var& weight, const Var& bias, GroupNormOptions options) {
  return detail::composite("group_norm", x, [&] {
    const Var& values = detail::raw_values(x);
    if (x.rank() < 2) detail::fail("needs samples [N, C, ...], not the shape {}", x.shape());
    if (groups < 1) detail::fail("channels cannot be cut into {} groups", groups);
    const Var width = detail::exact_share(values, 1, groups, "channels");
    const Masked rows =
        layer_norm(detail::unflatten(x, 1, {groups, width}), {}, {}, {.epsilon = options.epsilon, .first_axis = 2});
    Masked result = detail::with_values(x, reshape(detail::raw_values(rows), detail::sizes_of(values)));
    if (weight.has_value()) result = result * detail::per_channel("the weight", weight, values);
    return bias.has_value() ? result + detail::per_channel("the bias", bias, values) : result;
  });
}

Var group_norm(const Var& x, std::int64_t groups, const Var& weight, const Var& bias, GroupNormOptions options) {
  return detail::raw_values(group_norm(Masked(x), groups, weight, bias, options));
}

Var depth_to_space(const Var& x, std::int64_t block, DepthOptions options) {
  return detail::spread_over_blocks(x, block, options.order);
}

Masked depth_to_space(const Masked& x, std::int64_t block, DepthOptions options) {
  return detail::spread_over_blocks(x, block, options.order);
}

Var space_to_depth(const Var& x, std::int64_t block, DepthOptions options) {
  return detail::stack_blocks(x, block, options.order);
}

Masked space_to_depth(const Masked& x, std::int64_t block, DepthOptions options) {
  return detail::stack_blocks(x, block, options.order);
}

}  // namespace lacuna
