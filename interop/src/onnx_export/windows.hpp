#pragma once

#include <optional>

#include "autodiff/src/ops/spatial/var_sweep.hpp"
#include "interop/src/onnx_export/node.hpp"

// Where windows fall on an image whose size may be found at run time.
namespace lacuna::interop::onnx_export {

using Sweep = detail::VarSweep;

/// Top, left, bottom and right.
using Sides = std::array<Var, 4>;

/// The widths as an attribute, if they are constants and none is negative.
std::optional<Dims> fixed_widths(const Sides& sides);

struct Windows {
  Sweep rows, columns;

  /// The padding, if it can be an attribute.
  std::optional<Dims> fixed_pads() const;
  /// How far the windows reach beyond the image, which may be negative.
  Sides overhangs() const;
  /// ONNX's attributes for the strides, the dilations and, if there are any, the pads.
  std::vector<NodeAttribute> motion(const std::optional<Dims>& pads) const;

  Var padded(const Var& planes, const Operand& filling) const;
  /// [..., rows, columns, taps]: what each window reads.
  Var patches(const Var& planes, const Operand& filling) const;
};

/// As their namesakes in `detail`.
Windows windows_over(const Integers& image, const Integers& window, const detail::Motion& motion);
Windows windows_behind(const Var& values, const Integers& image, const Integers& window, const detail::Motion& motion);

}  // namespace lacuna::interop::onnx_export
