#pragma once

#include "lacuna/core/tensor_ref.hpp"
#include "ops/src/spatial/windows.hpp"

// A convolution relates images (..., C, H, W), weights [O, C / groups, h, w] and responses (..., O, rows, columns).
// Each of these finds one from the other two. A bias may be null; a result is contiguous and overlaps no input.
namespace lacuna::kernels {

struct Convolution {
  Windows windows;
  std::int64_t groups;
};

/// The bias is [O].
void convolve(const Convolution& convolution, const TensorView& images, const TensorView& weight,
              const TensorView* bias, const TensorRef& responses);

/// The bias is [C].
void convolve_transposed(const Convolution& convolution, const TensorView& responses, const TensorView& weight,
                         const TensorView* bias, const TensorRef& images);

/// The gradients of the weights and of a bias [O], given that of the responses.
void convolution_weight_gradient(const Convolution& convolution, const TensorView& images, const TensorView& responses,
                                 const TensorRef& weight, const TensorRef& bias);

}  // namespace lacuna::kernels
