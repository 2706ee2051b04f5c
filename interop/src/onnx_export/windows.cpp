#include "interop/src/onnx_export/windows.hpp"

#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using detail::Attributes;
using detail::entry_of;
using detail::Fit;

Fit fit_of(const Attributes& motion) { return motion.choice(3, Fit::same_lower); }
bool pads_itself(Fit fit) { return fit == Fit::same || fit == Fit::same_lower; }

Sweep unplaced(const Integers& window, const Attributes& motion, int axis) {
  return {.stride = motion.list(0)[axis],
          .dilation = motion.list(1)[axis],
          .taps = entry_of(window, axis),
          .before = entry_of(motion[2], axis),
          .after = entry_of(motion[2], axis + 2)};
}

// The cells from the first window's first to the last one's last.
Var reach(const Sweep& sweep) { return (sweep.count - 1) * sweep.stride + sweep.span(); }

Sweep placed(Sweep sweep, const Var& extent, Fit fit) {
  sweep.extent = extent;
  if (pads_itself(fit)) {
    sweep.count = (extent + (sweep.stride - 1)) / sweep.stride;
    // With a stride of 1 the padding does not depend on the extent, and so can be an attribute.
    const Var padding = sweep.stride == 1 ? sweep.span() - 1 : maximum(reach(sweep) - extent, 0);
    sweep.before = (padding + (fit == Fit::same_lower ? 1 : 0)) / 2;
    sweep.after = padding - sweep.before;
  } else {
    const Var travel = extent + sweep.before + sweep.after - sweep.span();
    sweep.count = (travel + (fit == Fit::ceil ? sweep.stride - 1 : 0)) / sweep.stride + 1;
  }
  sweep.needed_after = sweep.after;
  if (fit == Fit::ceil) {
    const Var last_start = (sweep.count - 1) * sweep.stride - sweep.before;
    sweep.count -= cast(greater_equal(last_start, extent), DType::i64);
    sweep.needed_after = maximum(reach(sweep) - sweep.before - extent, 0);
  }
  return sweep;
}

}  // namespace

Var Sweep::span() const { return (taps - 1) * dilation + 1; }

Var Sweep::padded_cells() const { return unsqueeze(arange(count) * stride, 1) + arange(taps) * dilation; }

std::optional<Dims> fixed_widths(const Sides& sides) {
  Dims widths;
  for (const Var& side : sides) {
    if (detail::is_symbolic(side) || side.item() < 0) return std::nullopt;
    widths.push_back(side.item<std::int64_t>());
  }
  return widths;
}

std::optional<Dims> Windows::fixed_pads() const {
  return fixed_widths({rows.before, columns.before, rows.needed_after, columns.needed_after});
}

Sides Windows::overhangs() const {
  return {rows.before, columns.before, reach(rows) - rows.before - rows.extent,
          reach(columns) - columns.before - columns.extent};
}

std::vector<NodeAttribute> Windows::motion(const std::optional<Dims>& pads) const {
  return {{"strides", Dims{rows.stride, columns.stride}},
          {"dilations", Dims{rows.dilation, columns.dilation}},
          {"pads", pads.value_or(Dims(4, 0))}};
}

Var Windows::padded(const Var& planes, const Operand& filling) const {
  return pad(planes, {{rows.before, rows.needed_after}, {columns.before, columns.needed_after}}, filling);
}

Var Windows::patches(const Var& planes, const Operand& filling) const {
  const Var strips = take(padded(planes, filling), rows.padded_cells(), -2);
  return flatten(transpose(take(strips, columns.padded_cells(), -1), -3, -2), -2);
}

Windows windows_over(const Integers& image, const Integers& window, const Attributes& motion) {
  const auto along = [&](int axis) {
    return placed(unplaced(window, motion, axis), entry_of(image, axis), fit_of(motion));
  };
  return {along(0), along(1)};
}

Windows windows_behind(const Var& values, const Integers& image, const Integers& window, const Attributes& motion) {
  if (image.size() > 0) return windows_over(image, window, motion);
  const auto least_extent = [&](int axis) {
    Sweep sweep = unplaced(window, motion, axis);
    sweep.count = extent(values, axis - 2);
    return pads_itself(fit_of(motion)) ? sweep.count * sweep.stride : reach(sweep) - sweep.before - sweep.after;
  };
  return windows_over({least_extent(0), least_extent(1)}, window, motion);
}

}  // namespace lacuna::interop::onnx_export
