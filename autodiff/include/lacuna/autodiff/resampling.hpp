#pragma once

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/spatial.hpp"

/// @file
/// Ops that read an array between its cells. An output is valid where the nearest input is. Linear interpolation takes
/// the weighted mean of the valid neighbours, and cubic puts that mean in place of each hidden one.
namespace lacuna {

/// Where output i lies in the input, when an axis of n cells becomes one of m.
enum class ResizeCoordinates : std::uint8_t {
  /// At (i + 0.5) n / m - 0.5, so that the outer edges line up. With `nearest`, it is PyTorch's "nearest-exact".
  half_pixel,
  /// At i (n - 1) / (m - 1), so that the first cells and the last line up.
  align_corners,
  /// At i n / m, which `nearest` rounds down. That is PyTorch's "nearest".
  asymmetric,
};

/// Options for `resize`.
struct ResizeOptions {
  /// How a value between cells is found.
  Interpolation interpolation = Interpolation::nearest;
  /// Where each output lies in the input.
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  /// Widen a linear or cubic filter along an axis that shrinks, so that every input counts. As in PyTorch and Pillow,
  /// the filter then stops at the edges, and the cubic one's constant is -0.5 in place of -0.75.
  bool antialias = false;
};

/// x with the extents `size` for its last axes: `{h, w}` for images (..., H, W). `nearest` takes any dtype, and the
/// others f32 or f64.
Var resize(const Var& x, const Integers& size, ResizeOptions options = {});
Masked resize(const Masked& x, const Integers& size, ResizeOptions options = {});

/// What lies around the input of `grid_sample`.
enum class GridPadding : std::uint8_t {
  zeros,       ///< Valid zeros.
  border,      ///< The outermost cells, repeated.
  reflection,  ///< The input, mirrored at the coordinates -1 and 1.
};

/// Options for `grid_sample`.
struct GridSampleOptions {
  /// How a value between cells is found.
  Interpolation interpolation = Interpolation::linear;
  /// What a point beyond the input reads.
  GridPadding padding = GridPadding::zeros;
  /// Whether -1 and 1 are the centres of the outermost cells, and not their outer edges.
  bool align_corners = false;
};

namespace detail {
Masked masked_grid_sample(const Masked& x, const Masked& grid, GridSampleOptions options);
}

/// x [N, C, H, W] at the points of grid [N, h, w, 2], which gives [N, C, h, w]; and likewise for any number of spatial
/// axes. A point's coordinates run from -1 to 1 over x and start with that of the last axis, as in PyTorch. Both
/// operands have one floating dtype and get gradients. A point with a NaN reads NaN.
Var grid_sample(const Var& x, const Var& grid, GridSampleOptions options = {});
/// A point with a hidden coordinate reads a hidden value.
template <Value X, Value G>
requires std::same_as<Result<X, G>, Masked> Masked grid_sample(const X& x, const G& grid,
                                                               GridSampleOptions options = {}) {
  return detail::masked_grid_sample(detail::as<Masked>(x), detail::as<Masked>(grid), options);
}

}  // namespace lacuna
