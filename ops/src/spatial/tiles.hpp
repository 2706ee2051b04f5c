#pragma once

#include "ops/src/gemm/gemm.hpp"

// The two matrix products of a convolution that `gemm` does not cover. Both run on the calling thread.
namespace lacuna::kernels {

/// As `gemm`, with three differences: row i of b starts at `b.data + b_rows[i]` and may be read a vector past its end,
/// the bias is [m], and the rows of a are contiguous.
void multiply_scattered(const Gemm<float>& job, const std::int64_t* b_rows);
void multiply_scattered(const Gemm<double>& job, const std::int64_t* b_rows);

/// c += a times b, where the rows of a and the columns of b are contiguous. Its vectors run along k, so it suits a long
/// k and a small c.
void add_dot_products(const Gemm<float>& job);
void add_dot_products(const Gemm<double>& job);

}  // namespace lacuna::kernels
