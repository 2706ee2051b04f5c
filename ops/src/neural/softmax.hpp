#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Each of these works along the last axis. `valid` broadcasts to the logits, or is null; hidden entries take no share
// and give zeros. `out` is contiguous and overlaps no input.
namespace lacuna::kernels {

enum class SoftmaxForm : std::uint8_t { plain, logarithm };

void softmax(SoftmaxForm form, const TensorView& logits, const TensorView* valid, const TensorRef& out);

/// The gradient of the logits, from the `result` of `softmax` and the gradient of that.
void softmax_backward(SoftmaxForm form, const TensorView& upstream, const TensorView& result, const TensorView* valid,
                      const TensorRef& out);

/// Logits [..., classes] and i64 labels [...].
struct LabelledLogits {
  const TensorView& logits;
  const TensorView& labels;
  const TensorView* valid;
};

/// Each sample's loss, which is zero if its label's logit is hidden. Throws for a label that is out of range, unless
/// its whole row is hidden.
void cross_entropy(const LabelledLogits& samples, const TensorRef& out);

/// The gradient of the logits, from that of the losses.
void cross_entropy_backward(const LabelledLogits& samples, const TensorView& upstream, const TensorRef& out);

}  // namespace lacuna::kernels
