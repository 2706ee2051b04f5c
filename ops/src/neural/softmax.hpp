#pragma once

#include "core/src/fail.hpp"
#include "lacuna/core/tensor_ref.hpp"

// Each of these works along the last axis. `valid` broadcasts to the logits, or is null; hidden entries take no share
// and give zeros. `out` is contiguous and overlaps no input.
namespace lacuna::kernels {

enum class SoftmaxForm : std::uint8_t { plain, logarithm };

/// The slope of a logit with more than this share is the difference of two numbers that may round to the same. A row's
/// slopes add up to zero, so it is found from the others. It is well above a half, so that a row has at most one.
inline constexpr double dominant_share = 0.75;

void softmax(SoftmaxForm form, const TensorView& logits, const TensorView* valid, const TensorRef& out);

/// The gradient of the logits, from the `result` of `softmax` and the gradient of that.
void softmax_backward(SoftmaxForm form, const TensorView& upstream, const TensorView& result, const TensorView* valid,
                      const TensorRef& out);

/// Throws unless the label is one of the classes.
inline void require_label(std::int64_t label, std::int64_t classes) {
  if (label >= 0 && label < classes) return;
  detail::fail("the label {} is out of range for {} classes; to ignore a sample, hide its label in a Masked", label,
               classes);
}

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
