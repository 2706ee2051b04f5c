#pragma once

#include <cstdint>

#include "lacuna/core/tensor_ref.hpp"

// Fills a contiguous `out` with values that depend only on `key` and on their positions. Saved graphs and checkpoints
// replay these sequences, so they never change.
namespace lacuna::kernels {

/// From [low, high), for f32, f64 and i64. The bounds have one element each, of that dtype; this checks their values.
void draw_uniform(std::uint64_t key, const TensorView& low, const TensorView& high, const TensorRef& out);

/// From the standard normal distribution, for f32 and f64.
void draw_normal(std::uint64_t key, const TensorRef& out);

}  // namespace lacuna::kernels
