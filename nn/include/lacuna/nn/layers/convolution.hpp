#pragma once

#include "lacuna/autodiff/spatial.hpp"
#include "lacuna/nn/detail/optional_parameter.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::nn {

/// `ConvOptions`, and whether there is a bias.
struct ConvLayerOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  ValidWhere valid_where = ValidWhere::centre;
};

/// `conv1d` or `conv2d` from `in` channels to `out`.
template <int SpatialAxes> struct Conv {
  static_assert(SpatialAxes == 1 || SpatialAxes == 2);

  Conv(const Scope& scope, std::int64_t in, std::int64_t out, const PerAxis& window,
       const ConvLayerOptions& settings = {});

  template <Value X> Result<X> operator()(const X& x) const {
    const Var offset = detail::read_optional(bias);
    return SpatialAxes == 1 ? conv1d(x, weight, offset, options) : conv2d(x, weight, offset, options);
  }

  Parameter weight;               ///< [out, in / groups, window...]
  std::optional<Parameter> bias;  ///< [out]
  ConvOptions options;
};

using Conv1d = Conv<1>;  ///< On (..., C, L).
using Conv2d = Conv<2>;  ///< On (..., C, H, W).

enum class Pooling : std::uint8_t { max, average };

/// The largest or the mean of each window's valid entries. Unlike PyTorch's, a mean counts padding only if asked to.
template <Pooling Kind, int SpatialAxes> struct Pool {
  static_assert(SpatialAxes == 1 || SpatialAxes == 2);

  explicit Pool(PerAxis window_size, PoolOptions settings = {})
      : window(std::move(window_size)), options(std::move(settings)) {}

  template <Value X> Result<X> operator()(const X& x) const {
    if constexpr (Kind == Pooling::max) {
      return SpatialAxes == 1 ? max_pool1d(x, window, options) : max_pool2d(x, window, options);
    } else {
      return SpatialAxes == 1 ? avg_pool1d(x, window, options) : avg_pool2d(x, window, options);
    }
  }

  PerAxis window;
  PoolOptions options;
};

using MaxPool1d = Pool<Pooling::max, 1>;
using MaxPool2d = Pool<Pooling::max, 2>;
using AvgPool1d = Pool<Pooling::average, 1>;
using AvgPool2d = Pool<Pooling::average, 2>;

}  // namespace lacuna::nn
