#pragma once

#include <cstdint>

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// The extent of an axis after padding. Throws if a negative width removes more than there is.
std::int64_t padded_extent(std::int64_t extent, std::int64_t before, std::int64_t after);

/// Writes x to `out`, shifted by `before` along the last axes, and the one element of `value` everywhere else.
void pad(const TensorView& x, const TensorView& value, const Dims& before, const TensorRef& out);

}  // namespace lacuna::kernels
