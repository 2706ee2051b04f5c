#pragma once

#include "autodiff/src/ops/spatial/windows.hpp"

namespace lacuna::detail {

/// The attributes of conv2d.
struct ConvSettings : WindowGeometry {
  std::int64_t groups = 1;
  Fields fields() { return followed_by(WindowGeometry::fields(), {"groups", &groups}); }
};

/// Those of its transpose.
struct TransposedConvSettings : ConvSettings {
  Integers size = {};  // The image's, or empty for the least that would do.
  Fields fields() { return followed_by(ConvSettings::fields(), {"size", &size}); }
};

/// Those of its weight gradient.
struct WeightGradientSettings : ConvSettings {
  Integers window = {};
  Fields fields() { return followed_by(ConvSettings::fields(), {"window", &window}); }
};

/// The ops themselves. The bias may have no value, and `image_size` is as in `TransposedConvSettings`.
Var convolve(const Var& images, const Var& weight, const Var& bias, const ConvSettings& settings);
Var convolve_transposed(const Var& responses, const Var& weight, const Var& bias, const ConvSettings& settings,
                        const Integers& image_size);

}  // namespace lacuna::detail
