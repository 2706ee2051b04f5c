#pragma once

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/nn/store.hpp"

namespace lacuna::nn {

/// Gives each feature mean 0 and variance 1. Its statistics are buffers, so they are saved with the model.
struct Standardizer {
  /// `features` is the shape of the statistics, which broadcasts to the data: `{n}` for rows [..., n], or `{c, 1, 1}`
  /// for the channels of images. Until `adapt`, it changes nothing.
  Standardizer(const Scope& scope, const Shape& features);

  /// Takes the statistics from the valid entries of x. A feature that varies by no more than rounding keeps the scale
  /// 1, and one with no valid entry the mean 0 too.
  void adapt(const Masked& x);
  void adapt(const Var& x) { adapt(Masked(x)); }

  /// From the units of the data to standard ones.
  template <Value X> Result<X> operator()(const X& x) const {
    require_features(detail::as<Result<X>>(x).shape());
    return (x - mean) / scale;
  }
  /// From standard units back to those of the data.
  template <Value X> Result<X> inverse(const X& x) const {
    require_features(detail::as<Result<X>>(x).shape());
    return x * scale + mean;
  }

  State mean;   ///< Of each feature.
  State scale;  ///< The standard deviation.

 private:
  void require_features(const Shape& input) const;
};

}  // namespace lacuna::nn
