#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/spatial/windows.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna {
namespace detail {
namespace {

Dims factors_for(const Var& x, const PerAxis& factor, Interpolation interpolation) {
  with_context([&] { return describe_call("upsample2d", {x}); },
               [&] {
                 plane_extents(VarAccess::tensor(x));
                 if (interpolation == Interpolation::linear) require_floating(x.dtype());
               });
  return for_both_axes("upsample2d", "factor", factor);
}

Var repeat_cells(const Var& x, const Dims& factors) {
  const Var wide = flatten(tile(unsqueeze(x, -1), factors[1]), -2, -1);
  return flatten(tile(unsqueeze(wide, -2), {factors[0], 1}), -3, -2);
}

// What one input gives to the outputs around it, which falls to nothing at the centre of the next input.
Var tent(std::int64_t factor, DType dtype) {
  const std::int64_t width = factor + factor / 2 * 2;
  const Var distance = abs(cast(arange(width), dtype) - static_cast<double>(width - 1) / 2);
  return 1 - distance / factor;
}

Var spread(const Var& x, const Dims& factors) {
  const Var weight = unsqueeze(tent(factors[0], x.dtype()), {0, 1, 3}) * tent(factors[1], x.dtype());
  const ConvTransposeOptions options{.stride = factors, .padding = {factors[0] / 2, factors[1] / 2}};
  const auto convolved = [&](const Var& cells) {
    return squeeze(conv_transpose2d(unsqueeze(cells, -3), weight, {}, options), -3);
  };
  const Dims plane = plane_extents(VarAccess::tensor(x));
  if (plane[0] > 0 && plane[1] > 0) return convolved(x);
  // A convolution needs a cell, which this plane may lack. A border of zeros adds nothing to the outputs that are kept.
  return convolved(pad(x, {{0, 1}, {0, 1}}))(ellipsis, Slice{0, -factors[0]}, Slice{0, -factors[1]});
}

// The weighted mean of the neighbours that are `present`. That leaves out hidden ones, and extends the edges.
Var interpolate(const Var& x, const Var& present, const Dims& factors) {
  const Var weights = spread(present, factors);
  return spread(x, factors) / where(greater(weights, 0), weights, 1);
}

template <class X> X upsample_signal(const X& x, std::int64_t factor, UpsampleOptions options) {
  return as_one_row("upsample1d", x, [&](const X& row) { return upsample2d(row, {1, factor}, options); });
}

}  // namespace
}  // namespace detail

Var upsample2d(const Var& x, const PerAxis& factor, UpsampleOptions options) {
  const Dims factors = detail::factors_for(x, factor, options.interpolation);
  if (options.interpolation == Interpolation::nearest) return detail::repeat_cells(x, factors);
  return detail::interpolate(x, ones(detail::plane_of(x), x.dtype()), factors);
}

Masked upsample2d(const Masked& x, const PerAxis& factor, UpsampleOptions options) {
  const Var& raw = detail::raw_values(x);
  if (!detail::has_mask(x)) return detail::with_values(x, upsample2d(raw, factor, options));
  const Dims factors = detail::factors_for(raw, factor, options.interpolation);
  const Var mask = detail::mask_along(x, {-2, -1});
  Var values = options.interpolation == Interpolation::nearest
                   ? detail::repeat_cells(raw, factors)
                   : detail::interpolate(x.zero_filled(), cast(mask, x.dtype()), factors);
  return detail::MaskedAccess::make(std::move(values), detail::repeat_cells(mask, factors),
                                    detail::MaskedAccess::names(x));
}

Var upsample1d(const Var& x, std::int64_t factor, UpsampleOptions options) {
  return detail::upsample_signal(x, factor, options);
}

Masked upsample1d(const Masked& x, std::int64_t factor, UpsampleOptions options) {
  return detail::upsample_signal(x, factor, options);
}

}  // namespace lacuna
