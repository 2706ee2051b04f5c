#pragma once

#include <cstdint>

namespace lacuna::detail {

/// The element-wise functions. Each has an inner loop in `ops` and a definition in `autodiff`.
enum class Function : std::uint8_t {
  // clang-format off
  abs, neg, square, sqrt, rsqrt, reciprocal, exp, expm1, log, log1p,
  sin, cos, tan, asin, acos, atan, tanh, erf,
  sigmoid, relu, softplus, silu, gelu, gelu_tanh, elu,
  floor, ceil, round, sign, is_nan, is_finite, logical_not, cast,
  add, sub, mul, div, floor_div, mod, fmod, pow, maximum, minimum, atan2, chain,
  equal, not_equal, less, less_equal, greater, greater_equal, logical_and, logical_or, logical_xor,
  square_gradient, tanh_gradient, sigmoid_gradient, relu_gradient, gelu_gradient, gelu_tanh_gradient,
  clip, where,
  // The special functions, which have one scalar loop for all processors.
  sinh, cosh, asinh, acosh, atanh, erfc, gaussian, erfinv, lgamma,
  polygamma, log_ndtr, sinc, xlogy, logaddexp, logaddexp_slope, hypot, hypot_slope,
  // clang-format on
};

inline constexpr Function first_special = Function::sinh;
inline constexpr int function_count = static_cast<int>(Function::hypot_slope) + 1;

}  // namespace lacuna::detail
