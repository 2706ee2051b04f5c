#pragma once

#include "lacuna/nn/decoding.hpp"
#include "lacuna/nn/losses.hpp"

/// @file
/// Connectionist temporal classification (Graves et al., 2006). A path has one class for each frame, and spells the
/// labels that are left once its runs are merged and its blanks dropped. Logits may be log-probabilities already.
/// A frame is hidden if all of its logits are, and is passed over. Any other hidden logit is a class that cannot occur.
namespace lacuna::nn {

/// What `ctc_loss` does with a sample whose labels no path spells. Each label needs a frame, and so does a blank
/// between two equal ones. Such a sample has no gradient.
enum class Unalignable : std::uint8_t {
  error,     ///< Throws, in a compiled function too, and names the sample. One whose weight is zero is let through.
  skip,      ///< Hides its term, so that a mean is over the others.
  zero,      ///< Its term is 0, as with PyTorch's `zero_infinity`.
  infinity,  ///< Its term is infinite, as by default in PyTorch.
};

/// Options for `ctc_loss`.
struct CtcOptions {
  /// The class that stands for no label.
  std::int64_t blank = 0;
  /// What becomes of a sample with too few frames.
  Unalignable unalignable = Unalignable::error;
  Var weights = {};  ///< As in `LossOptions`.
  /// As in PyTorch, a mean first divides each term by its number of labels, or by 1 if it has none.
  Reduction reduction = Reduction::mean;
};

/// One term for each sample of logits [batch, time, classes]: minus the logarithm of the probability of all paths that
/// spell its valid integer labels [batch, length]. A sample with no valid frame and no valid label is hidden.
Loss ctc_loss(const LossInput& logits, const LossInput& labels, const CtcOptions& options = {});

/// Options for `ctc_greedy_decode`.
struct CtcDecodeOptions {
  std::int64_t blank = 0;  ///< As in `CtcOptions`.
};

/// Options for `ctc_beam_decode`.
struct CtcBeamOptions {
  std::int64_t blank = 0;  ///< As in `CtcOptions`.
  /// How many prefixes are followed at once, and the most that are returned.
  std::int64_t width = 16;
};

/// The labels that the likeliest path through logits [time, classes] spells, with that one path's log-probability.
Hypothesis ctc_greedy_decode(const MaybeMasked& logits, const CtcDecodeOptions& options = {});

/// The labellings that a prefix beam search finds in logits [time, classes], the likeliest first. Each has the
/// log-probability of all of its paths that stayed in the beam.
std::vector<Hypothesis> ctc_beam_decode(const MaybeMasked& logits, const CtcBeamOptions& options = {});

}  // namespace lacuna::nn
