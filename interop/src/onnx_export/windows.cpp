#include "interop/src/onnx_export/windows.hpp"

#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {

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

Sides Windows::overhangs() const { return {rows.before, columns.before, rows.overhang(), columns.overhang()}; }

std::vector<NodeAttribute> Windows::geometry(const std::optional<Dims>& pads) const {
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

Windows windows_over(const Integers& image, const Integers& window, const detail::WindowGeometry& geometry) {
  const auto along = [&](int axis) { return SlidingAxis::over(entry_of(image, axis), window, geometry, axis); };
  return {along(0), along(1)};
}

Windows windows_behind(const Var& values, const Integers& image, const Integers& window,
                       const detail::WindowGeometry& geometry) {
  if (image.size() > 0) return windows_over(image, window, geometry);
  return {SlidingAxis::behind(extent(values, -2), window, geometry, 0),
          SlidingAxis::behind(extent(values, -1), window, geometry, 1)};
}

}  // namespace lacuna::interop::onnx_export
