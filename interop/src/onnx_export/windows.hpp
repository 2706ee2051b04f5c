#pragma once

#include <optional>

#include "autodiff/src/ops/spatial/var_sliding_axis.hpp"
#include "interop/src/onnx_export/node.hpp"

// Where windows fall on an image whose size may be found at run time.
namespace lacuna::interop::onnx_export {

using SlidingAxis = detail::VarSlidingAxis;

/// Top, left, bottom and right.
using Sides = std::array<Var, 4>;

/// The widths as an attribute, if they are constants and none is negative.
std::optional<Dims> fixed_widths(const Sides& sides);

struct Windows {
  SlidingAxis rows, columns;

  /// The padding, if it can be an attribute.
  std::optional<Dims> fixed_pads() const;
  /// How far the windows reach beyond the image, which may be negative.
  Sides overhangs() const;
  /// ONNX's attributes for the strides, the dilations and, if there are any, the pads.
  std::vector<NodeAttribute> geometry(const std::optional<Dims>& pads) const;

  Var padded(const Var& planes, const Operand& filling) const;
  /// [..., rows, columns, taps]: what each window reads.
  Var patches(const Var& planes, const Operand& filling) const;
};

/// As their namesakes in `detail`.
Windows windows_over(const Integers& image, const Integers& window, const detail::WindowGeometry& geometry);
Windows windows_behind(const Var& values, const Integers& image, const Integers& window,
                       const detail::WindowGeometry& geometry);

}  // namespace lacuna::interop::onnx_export
