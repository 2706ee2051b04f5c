#pragma once

#include <filesystem>

#include "lacuna/core/tensor.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

/// Reads an IDX file, MNIST's format, plain or gzipped. Signed bytes and shorts become i32.
Tensor load_idx(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace lacuna::interop
