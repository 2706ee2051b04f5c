#pragma once

#include "autodiff/src/engine/rule.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/spatial.hpp"
#include "ops/src/spatial/windows.hpp"

// What all ops with a sliding window share.
namespace lacuna::detail {

using kernels::Fit;

/// How a window moves. The attributes of every such op extend it. Over a volume, each list starts with the depth's
/// number; no op takes that, but see volumes.hpp.
struct WindowGeometry {
  Integers stride = Dims{1, 1};  // Down and across, as is the dilation.
  Integers dilation = Dims{1, 1};
  Integers padding = Dims(4, 0);  // Top, left, bottom and right.
  Fit fit = Fit::floor;
  Fields fields() {
    return {
        {"stride", &stride}, {"dilation", &dilation}, {"padding", &padding}, {"fit", Choice(&fit, Fit::same_lower)}};
  }
};

// From a user's options to attributes. Errors start with `op`.

/// A number for each of `axes` axes, none of which is below `least`.
Dims for_each_axis(std::string_view op, std::string_view name, int axes, const PerAxis& numbers,
                   std::int64_t least = 1);
WindowGeometry geometry_of(std::string_view op, int axes, const PerAxis& stride, const PerAxis& dilation,
                           const Padding& padding, bool ceil_mode = false);

/// The last two of some extents.
Integers plane_of(const Integers& sizes);
inline Integers plane_of(const Var& x) { return plane_of(sizes_of(x)); }

/// The numbers of the last `count` axes, counted from the end.
Dims last_axes(int count);

// From attributes to a kernel's windows, for shape rules and kernels. Any extent may be `any_size`.

/// The last two extents. Throws for a rank below 2.
Dims plane_extents(const TensorView& x);
/// The windows over an image.
kernels::Windows windows_over(const Dims& image, const Dims& window, const WindowGeometry& geometry);
/// The windows that gave `values`, over an image of the extents `image` or, if that is empty, the least that would do.
kernels::Windows windows_behind(const TensorView& values, const Dims& image, const Dims& window,
                                const WindowGeometry& geometry);
/// The shape of x with a plane of one value for each window, or for each cell.
Dims shape_of_windows(const TensorView& x, const kernels::Windows& windows);
Dims shape_of_cells(const TensorView& x, const kernels::Windows& windows);

// A signal (..., L) is an image of one row.

PerAxis for_one_row(std::string_view op, const PerAxis& numbers, std::int64_t down = 1);
Padding for_one_row(std::string_view op, const Padding& padding);

template <class Options> Options options_for_one_row(std::string_view op, Options options) {
  options.stride = for_one_row(op, options.stride);
  options.padding = for_one_row(op, options.padding);
  options.dilation = for_one_row(op, options.dilation);
  return options;
}

template <class X, class Body> X as_one_row(std::string_view op, const X& signal, const Body& body) {
  if (signal.rank() == 0) fail("{}: a scalar is no signal", op);
  return squeeze(body(unsqueeze(signal, -2)), -2);
}

}  // namespace lacuna::detail
