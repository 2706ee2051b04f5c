#pragma once

#include "lacuna/autodiff/spatial.hpp"
#include "lacuna/nn/detail/optional_parameter.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::detail {

enum class Pooling : std::uint8_t { max, average };

template <Pooling Kind, int SpatialAxes> struct Pool {
  static_assert(SpatialAxes >= 1 && SpatialAxes <= 3);

  explicit Pool(PerAxis window, PoolOptions options = {}) : window_(std::move(window)), options_(std::move(options)) {}

  template <Value X> Result<X> operator()(const X& x) const {
    constexpr bool is_max = Kind == Pooling::max;
    if constexpr (SpatialAxes == 1) return is_max ? max_pool1d(x, window_, options_) : avg_pool1d(x, window_, options_);
    if constexpr (SpatialAxes == 2) return is_max ? max_pool2d(x, window_, options_) : avg_pool2d(x, window_, options_);
    if constexpr (SpatialAxes == 3) return is_max ? max_pool3d(x, window_, options_) : avg_pool3d(x, window_, options_);
  }

 private:
  PerAxis window_;
  PoolOptions options_;
};

}  // namespace lacuna::detail

namespace lacuna::nn {

/// `ConvOptions`, and whether there is a bias.
struct ConvLayerOptions {
  PerAxis stride = 1;                           ///< The step between windows.
  Padding padding = 0;                          ///< Added to the borders of the input.
  PerAxis dilation = 1;                         ///< The step between a window's entries.
  std::int64_t groups = 1;                      ///< It divides both numbers of channels.
  bool bias = true;                             ///< Whether there is a bias.
  ValidWhere valid_where = ValidWhere::centre;  ///< Which outputs of a Masked are valid.
};

/// `conv1d`, `conv2d` or `conv3d` from `in` channels to `out`.
template <int SpatialAxes> struct Conv {
  static_assert(SpatialAxes >= 1 && SpatialAxes <= 3);

  /// `window` is one size for all axes, or one for each.
  Conv(const Scope& scope, std::int64_t in, std::int64_t out, const PerAxis& window,
       const ConvLayerOptions& options = {});

  /// (..., in, spatial...) to (..., out, spatial...).
  template <Value X> Result<X> operator()(const X& x) const {
    const Var offset = detail::read_optional(bias);
    if constexpr (SpatialAxes == 1) return conv1d(x, weight, offset, options_);
    if constexpr (SpatialAxes == 2) return conv2d(x, weight, offset, options_);
    if constexpr (SpatialAxes == 3) return conv3d(x, weight, offset, options_);
  }

  Parameter weight;               ///< [out, in / groups, window...]
  std::optional<Parameter> bias;  ///< [out]

 private:
  ConvOptions options_;
};

using Conv1d = Conv<1>;  ///< On (..., C, L).
using Conv2d = Conv<2>;  ///< On (..., C, H, W).
using Conv3d = Conv<3>;  ///< On (..., C, D, H, W).

/// @{
/// The largest or the mean of each window's valid entries in (..., C, L), (..., C, H, W) or (..., C, D, H, W), made as
/// `MaxPool2d(window, PoolOptions)`. Unlike PyTorch's, a mean counts padding only if asked to.
using MaxPool1d = detail::Pool<detail::Pooling::max, 1>;
using MaxPool2d = detail::Pool<detail::Pooling::max, 2>;
using MaxPool3d = detail::Pool<detail::Pooling::max, 3>;
using AvgPool1d = detail::Pool<detail::Pooling::average, 1>;
using AvgPool2d = detail::Pool<detail::Pooling::average, 2>;
using AvgPool3d = detail::Pool<detail::Pooling::average, 3>;
/// @}

}  // namespace lacuna::nn
