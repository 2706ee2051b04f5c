#pragma once

#include "interop/src/import/node.hpp"
#include "lacuna/autodiff/spatial.hpp"

// Convolution and pooling of x [batch, channels, ...], by the number of spatial axes that it has.
namespace lacuna::interop::importing {

/// How a window moves. Each list has an entry for each spatial axis, and `padding` has all the starts and then all the
/// ends, unless it is a rule.
struct WindowGeometry {
  Dims strides;
  Dims dilations;
  Padding padding;
};

/// Throws if x has no spatial axes.
int spatial_axes_of(const Var& x);

Var convolve(const Node& node, const Var& x, const Var& weight, const Var& bias, const WindowGeometry& geometry,
             std::int64_t groups);

Var convolve_transposed(const Node& node, const Var& x, const Var& weight, const Var& bias,
                        const WindowGeometry& geometry, std::int64_t groups, const Dims& output_padding);

struct Pooling {
  bool averages = false;
  bool ceil_mode = false;
  bool count_padding = false;
};

Var pool(const Var& x, const Dims& window, const WindowGeometry& geometry, Pooling pooling);

}  // namespace lacuna::interop::importing
