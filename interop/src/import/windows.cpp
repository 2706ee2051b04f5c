#include "interop/src/import/windows.hpp"

#include "interop/src/import/entries.hpp"

namespace lacuna::interop::importing {
namespace {

// The ops would repeat a list that is too short, which no format means.
int checked_axes(const Var& x, const WindowGeometry& geometry) {
  const int axes = spatial_axes_of(x);
  require_length(geometry.strides.size(), axes, "the strides");
  require_length(geometry.dilations.size(), axes, "the dilations");
  if (geometry.padding.rule() == Padding::given)
    require_length(geometry.padding.cells().size(), 2 * axes, "the padding");
  return axes;
}

// The number of spatial axes of a convolution.
int convolved_axes(const Node& node, const Var& x, const Var& weight, const WindowGeometry& geometry) {
  if (!is_floating(x.dtype())) node.refuse(fmt::format("of {}", x.dtype()));
  const int axes = checked_axes(x, geometry);
  if (axes > 3) node.refuse(fmt::format("with {} spatial axes", axes));
  if (axes == 3) {
    // The planes that each window reads are listed as soon as the depth is known.
    const Dims& cells = geometry.padding.cells();
    const Var padding = cells.empty() ? entry(0) : entry(cells[0]) + cells[3];
    node.reserve({extent(x, 2) + padding + geometry.dilations[0], entry(geometry.strides[0]), extent(weight, -3)},
                 DType::i64);
  }
  return axes;
}

Var pool_last_axes(const Var& x, const Dims& window, const WindowGeometry& geometry, Pooling pooling) {
  const PoolOptions options{geometry.strides, geometry.padding, geometry.dilations, pooling.ceil_mode,
                            pooling.count_padding};
  if (window.size() == 1) return pooling.averages ? avg_pool1d(x, window, options) : max_pool1d(x, window, options);
  if (window.size() == 2) return pooling.averages ? avg_pool2d(x, window, options) : max_pool2d(x, window, options);
  return pooling.averages ? avg_pool3d(x, window, options) : max_pool3d(x, window, options);
}

}  // namespace

int spatial_axes_of(const Var& x) {
  if (x.rank() < 3) fail("needs a batch axis, channels and at least one more axis, not {}", x.shape());
  return x.rank() - 2;
}

Var convolve(const Node& node, const Var& x, const Var& weight, const Var& bias, const WindowGeometry& geometry,
             std::int64_t groups) {
  const ConvOptions options{geometry.strides, geometry.padding, geometry.dilations, groups};
  const int axes = convolved_axes(node, x, weight, geometry);
  if (axes == 1) return conv1d(x, weight, bias, options);
  return axes == 2 ? conv2d(x, weight, bias, options) : conv3d(x, weight, bias, options);
}

Var convolve_transposed(const Node& node, const Var& x, const Var& weight, const Var& bias,
                        const WindowGeometry& geometry, std::int64_t groups, const Dims& output_padding) {
  require_length(output_padding.size(), spatial_axes_of(x), "the output's padding");
  const ConvTransposeOptions options{geometry.strides, geometry.padding, geometry.dilations, groups, output_padding};
  const int axes = convolved_axes(node, x, weight, geometry);
  if (axes == 3) node.reserve({entry(output_padding[0])}, DType::f32);
  if (axes == 1) return conv_transpose1d(x, weight, bias, options);
  return axes == 2 ? conv_transpose2d(x, weight, bias, options) : conv_transpose3d(x, weight, bias, options);
}

Var pool(const Var& x, const Dims& window, const WindowGeometry& geometry, Pooling pooling) {
  const int axes = checked_axes(x, geometry);
  require_length(window.size(), axes, "the window");
  if (!is_floating(x.dtype())) return cast(pool(cast(x, DType::f64), window, geometry, pooling), x.dtype());
  if (axes <= 3) return pool_last_axes(x, window, geometry, pooling);
  // The maximum or the mean of a box is that of one axis after another.
  Var result = x;
  for (int axis = 0; axis < axes; ++axis) {
    const Dims& cells = geometry.padding.cells();
    const WindowGeometry along_one{{geometry.strides[axis]},
                                   {geometry.dilations[axis]},
                                   cells.empty() ? geometry.padding : Padding(cells[axis], cells[axes + axis])};
    result = transpose(pool_last_axes(transpose(result, 2 + axis), {window[axis]}, along_one, pooling), 2 + axis);
  }
  return result;
}

}  // namespace lacuna::interop::importing
