#pragma once

#include "autodiff/src/ops/spatial/convolution.hpp"
#include "autodiff/src/ops/spatial/pooling.hpp"

// Windows over three axes, from the ops that have two. A box is a window over each plane, and then one along the depth.
namespace lacuna::detail {

/// The part of a pool over a volume that is over its planes.
PoolSettings over_planes(const PoolSettings& box);
/// The other part, as a pool over images whose rows are the depth.
PoolSettings along_depth(const PoolSettings& box);

/// `step(x, pool)` if the pool has two axes. If it has three, that of each of its parts in turn, which is right for a
/// sum, an extreme or a choice. Planes go first, so that a tie goes to the first cell in row-major order.
template <class X, class Step> X by_parts(const X& x, const PoolSettings& pool, const Step& step) {
  if (pool.window.size() == 2) return step(x, pool);
  return transpose(step(transpose(step(x, over_planes(pool)), -3, -2), along_depth(pool)), -3, -2);
}

/// conv3d and conv_transpose3d.
Var convolve_volumes(const Var& x, const Var& weight, const Var& bias, const ConvSettings& settings);
Var convolve_volumes_transposed(const Var& x, const Var& weight, const Var& bias, const ConvSettings& settings);

}  // namespace lacuna::detail
