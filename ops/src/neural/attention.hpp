#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Results are contiguous and overlap no input.
namespace lacuna::kernels {

/// softmax(scale * query times the transpose of key) times value, where the leading axes of the three broadcast.
struct Attention {
  const TensorView& query;  ///< [..., queries, width]
  const TensorView& key;    ///< [..., keys, width]
  const TensorView& value;  ///< [..., keys, out]
  const TensorView& scale;
  /// Broadcasts to [..., queries, keys], or is null. A query that sees no key gives zeros.
  const TensorView* visible;
  bool causal;
};

/// Each has the shape of its input.
struct AttentionGradients {
  const TensorRef& query;
  const TensorRef& key;
  const TensorRef& value;
};

void attention(const Attention& job, const TensorRef& out);
void attention_backward(const Attention& job, const TensorView& upstream, const AttentionGradients& out);

}  // namespace lacuna::kernels
