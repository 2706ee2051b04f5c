#pragma once

#include <filesystem>

#include "lacuna/core/tensor.hpp"

namespace lacuna::interop {

/// Writes an 8-bit PNG atomically. `image` is [height, width] or [height, width, channels], where 1 to 4 channels are
/// grey, grey and alpha, RGB and RGBA. It is u8, or else floating or boolean with 0 for black and 1 for white; values
/// beyond those are clipped, and NaN is black.
void save_png(const std::filesystem::path& path, const Tensor& image);

}  // namespace lacuna::interop
