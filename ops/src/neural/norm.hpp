#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Results are contiguous and overlap no input.
namespace lacuna::kernels {

/// Scales each row of x [..., width] to a mean square of 1, and then applies a weight and a bias [width].
struct Norm {
  /// Whether the row's mean is subtracted first.
  bool centered;
  const TensorView& x;
  const TensorView& weight;
  const TensorView& bias;
  const TensorView& epsilon;
  /// Broadcasts to x, or is null. Hidden entries are left out of the statistics and give zeros.
  const TensorView* valid;
};

struct NormGradients {
  const TensorRef& x;
  const TensorRef& weight;
  const TensorRef& bias;
};

void norm(const Norm& job, const TensorRef& out);
void norm_backward(const Norm& job, const TensorView& upstream, const NormGradients& out);

}  // namespace lacuna::kernels
