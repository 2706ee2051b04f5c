#pragma once

#include <string>

#include "lacuna/core/tensor.hpp"

namespace lacuna::detail {

/// As `to_string(values)`, with "--" wherever the boolean `valid`, of the same shape, is false.
std::string to_string_with_gaps(const TensorView& values, const TensorView& valid);

}  // namespace lacuna::detail
