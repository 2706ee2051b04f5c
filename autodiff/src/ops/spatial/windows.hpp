#pragma once

#include "autodiff/src/engine/rule.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/spatial.hpp"
#include "ops/src/spatial/windows.hpp"

// What all ops with a sliding window share. Their first four attributes are the window's motion: "stride" and
// "dilation", each {down, across}; "padding", {top, left, bottom, right}; and "fit".
namespace lacuna::detail {

/// How many windows an axis gets. The last two choose the padding themselves.
enum class Fit : std::uint8_t { floor, ceil, same, same_lower };

inline Fit fit_of(const Attributes& motion) { return motion.choice(3, Fit::same_lower); }
inline bool pads_itself(Fit fit) { return fit == Fit::same || fit == Fit::same_lower; }

/// The attributes that follow the motion.
inline constexpr int first_own_slot = 4;
inline constexpr int second_own_slot = 5;

constexpr decltype(Op::attributes) motion_and(std::string_view first, std::string_view second = {}) {
  return {"stride", "dilation", "padding", "fit", first, second};
}

/// The motion that `attributes` start with, and then `own`.
template <class... Own> Attributes same_motion(const Attributes& attributes, const Own&... own) {
  return {attributes[0], attributes[1], attributes[2], attributes[3], own...};
}

// From a user's options to attributes. Errors start with `op`.

/// Two numbers, neither of which is below `least`.
Dims for_both_axes(std::string_view op, std::string_view name, const PerAxis& numbers, std::int64_t least = 1);
Attributes motion_of(std::string_view op, const PerAxis& stride, const PerAxis& dilation, const Padding& padding,
                     bool ceil_mode = false);

/// The last two of some extents.
Integers plane_of(const Integers& sizes);
inline Integers plane_of(const Var& x) { return plane_of(sizes_of(x)); }

// From attributes to a kernel's windows, for shape rules and kernels. Any extent may be `any_size`.

/// The last two extents. Throws for a rank below 2.
Dims plane_extents(const TensorView& x);
/// The windows over an image.
kernels::Windows windows_over(const Dims& image, const Dims& window, const Attributes& motion);
/// The windows that gave `values`, over an image of the extents `image` or, if that is empty, the least that would do.
kernels::Windows windows_behind(const TensorView& values, const Dims& image, const Dims& window,
                                const Attributes& motion);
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
