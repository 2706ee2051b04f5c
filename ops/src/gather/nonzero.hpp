#pragma once

#include <cstdint>

#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// How many of the booleans are true.
std::int64_t count_true(const TensorView& flags);

/// Writes the coordinates of the true ones, in row-major order, to the contiguous i64 `out` [count, rank].
void locate_true(const TensorView& flags, const TensorRef& out);

}  // namespace lacuna::kernels
