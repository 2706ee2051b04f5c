#include "autodiff/src/ops/spatial/volumes.hpp"

#include "autodiff/src/ops/spatial/var_sliding_axis.hpp"
#include "autodiff/src/ops/unflatten.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::detail {
namespace {

// The windows of a convolution, once its operands have the axes that it needs. The planes' op checks the rest.
PoolSettings box_of(const Var& x, const Var& weight, const ConvSettings& settings, bool transposed) {
  if (x.rank() < 4 || weight.rank() != 5) fail("needs volumes (..., C, D, H, W) and a weight of rank 5");
  const std::int64_t given = x.shape().dims()[x.rank() - 4];
  const Dims& filter = weight.shape().dims();
  if (settings.groups < 1) fail("channels cannot be cut into {} groups", settings.groups);
  const std::int64_t taken = transposed ? filter[0] : multiply_extents(filter[1], settings.groups);
  if (!extents_agree(given, taken)) fail("the input has {} channels and the weight takes {}", given, taken);
  return {settings, picked(sizes_of(weight), {2, 3, 4})};
}

// The depth of the result. A pool finds it, since its shape rule also refuses windows that do not fit, on each run.
Var depth_after(const Var& x, const PoolSettings& box, bool transposed) {
  const Var column = zeros({extent(x, -3), 1});
  return extent(transposed ? sum_unpool(column, {along_depth(box)}) : sum_pool(column, along_depth(box)), 0);
}

}  // namespace

PoolSettings over_planes(const PoolSettings& box) {
  return {{picked(box.stride, {1, 2}), picked(box.dilation, {1, 2}), picked(box.padding, {1, 2, 4, 5}), box.fit},
          picked(box.window, {1, 2})};
}

PoolSettings along_depth(const PoolSettings& box) {
  const auto down = [](const Integers& numbers) { return joined(picked(numbers, {0}), 1); };
  const Dims& padding = numbers_in(box.padding);
  return {{down(box.stride), down(box.dilation), Dims{padding[0], 0, padding[3], 0}, box.fit}, down(box.window)};
}

// The planes that a window covers become channels of one image.
Var convolve_volumes(const Var& x, const Var& weight, const Var& bias, const ConvSettings& settings) {
  return composite("conv3d", x, weight, [&] {
    const PoolSettings box = box_of(x, weight, settings, false);
    VarSlidingAxis sliding = VarSlidingAxis::over(extent(x, -3), box.window, box, 0);
    sliding.count = depth_after(x, box, false);
    const Var padded = pad(x, {{sliding.before, sliding.after}, {0, 0}, {0, 0}});
    const Var stacks = transpose(take(padded, sliding.padded_cells(), -3), -5, -4);  // (..., windows, C, taps, H, W)
    const Var planes =
        convolve(flatten(stacks, -4, -3), flatten(weight, 1, 2), bias, {over_planes(box), settings.groups});
    return transpose(planes, -4, -3);
  });
}

// Each plane gives one for every tap, and those are added where the taps fall.
Var convolve_volumes_transposed(const Var& x, const Var& weight, const Var& bias, const ConvSettings& settings) {
  return composite("conv_transpose3d", x, weight, [&] {
    const PoolSettings box = box_of(x, weight, settings, true);
    const Var depth = depth_after(x, box, true);
    const VarSlidingAxis sliding = VarSlidingAxis::behind(extent(x, -3), box.window, box, 0);
    const Var planes =
        convolve_transposed(transpose(x, -4, -3), flatten(weight, 1, 2), {}, {over_planes(box), settings.groups}, {});
    const Var channels = extent(weight, 1) * settings.groups;
    const Var stacks = transpose(unflatten(planes, -3, {channels, sliding.taps}), -5, -4);  // (..., O, D, taps, H, W)
    const Var room = maximum(sliding.reach(), sliding.before + depth);
    const Var empty = zeros(sizes_with(stacks(ellipsis, 0, Slice{}, Slice{}), -3, room), x.dtype());
    const Var sums = scatter_add(empty, sliding.padded_cells(), stacks, -3);
    Var result = pad(sums, {{-sliding.before, sliding.before + depth - room}, {0, 0}, {0, 0}});
    if (!bias.has_value()) return result;
    const Shape list{stacks.shape().dims()[stacks.rank() - 5]};
    if (!shapes_agree(bias.shape(), list)) fail("the bias must have the shape {}", list);
    return result + reshape(bias, {channels, 1, 1, 1});
  });
}

}  // namespace lacuna::detail
