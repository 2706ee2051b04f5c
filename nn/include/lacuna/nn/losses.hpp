#pragma once

#include "lacuna/nn/loss.hpp"

/// @file
/// A loss has one term for each entry of its inputs or, where it says so, for each row along the last axis. A term is
/// valid where all its inputs are. Predictions and targets have the same shape: they do not broadcast, because [n, 1]
/// against [n] is nearly always a mistake.
namespace lacuna::nn {

/// A `MaybeMasked` that knows which it was given, so that a loss can count the masked targets that it left unscored.
class LossInput : public MaybeMasked {
 public:
  /// Implicit, so a loss of your own can take these too.
  template <Value X> LossInput(const X& x) : MaybeMasked(x), is_masked_(std::same_as<X, Masked>) {}

 private:
  friend struct detail::LossAccess;

  bool is_masked_;
};

/// What every loss takes. The other options structs end with the same two members.
struct LossOptions {
  /// A real weight for each term, which broadcasts to the terms. A weight of zero drops its term, even a NaN.
  Var weights = {};
  /// How the weighted terms become the value.
  Reduction reduction = Reduction::mean;
};

/// Options for `huber_loss`.
struct HuberOptions {
  /// The size of error at which the loss turns from quadratic to linear.
  double delta = 1;
  Var weights = {};                       ///< As in `LossOptions`.
  Reduction reduction = Reduction::mean;  ///< As in `LossOptions`.
};

/// Options for `cross_entropy`.
struct CrossEntropyOptions {
  /// The share of each target, from 0 to 1, that is spread evenly over the valid classes.
  double label_smoothing = 0;
  /// [classes]. As in PyTorch, with indices a term's weight is multiplied by its label's, and so is what a mean divides
  /// by; with probabilities only the term is scaled.
  Var class_weights = {};
  Var weights = {};                       ///< As in `LossOptions`.
  Reduction reduction = Reduction::mean;  ///< As in `LossOptions`.
};

/// Options for `binary_cross_entropy_with_logits`.
struct BinaryCrossEntropyOptions {
  /// Scales the part of a term that is due to a positive target. It broadcasts to the terms.
  Var positive_weights = {};
  Var weights = {};                       ///< As in `LossOptions`.
  Reduction reduction = Reduction::mean;  ///< As in `LossOptions`.
};

/// Options for `gaussian_nll_loss`.
struct GaussianOptions {
  /// Include the constant log(2π) / 2.
  bool full = false;
  /// A smaller variance is raised to this, and still gets a gradient.
  double epsilon = 1e-6;
  Var weights = {};                       ///< As in `LossOptions`.
  Reduction reduction = Reduction::mean;  ///< As in `LossOptions`.
};

/// Options for `poisson_nll_loss`.
struct PoissonOptions {
  /// Whether the prediction is the logarithm of the rate, or the rate.
  bool log_input = true;
  /// Include Stirling's approximation of log(count!).
  bool full = false;
  /// Added to a rate before its logarithm is taken.
  double epsilon = 1e-8;
  Var weights = {};                       ///< As in `LossOptions`.
  Reduction reduction = Reduction::mean;  ///< As in `LossOptions`.
};

/// A loss or a metric from floating-point terms of your own.
Loss reduce_loss(const LossInput& terms, const LossOptions& options = {});

/// (prediction - target)².
Loss mse_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options = {});

/// |prediction - target|.
Loss l1_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options = {});

/// Half the squared error up to `delta`, and linear beyond.
Loss huber_loss(const LossInput& prediction, const LossInput& target, const HuberOptions& options = {});

/// One term for each row of logits [..., classes]. The target is integer labels [...] or probabilities [..., classes].
/// A hidden logit takes its class out of the softmax, and a row whose label is that class is hidden.
Loss cross_entropy(const LossInput& logits, const LossInput& target, const CrossEntropyOptions& options = {});

/// The cross-entropy of sigmoid(logits). The target is probabilities, booleans, or integers 0 and 1.
Loss binary_cross_entropy_with_logits(const LossInput& logits, const LossInput& target,
                                      const BinaryCrossEntropyOptions& options = {});

/// max(0, 1 - score) where the label is positive or true, and max(0, 1 + score) elsewhere.
Loss hinge_loss(const LossInput& scores, const LossInput& labels, const LossOptions& options = {});

/// The Kullback-Leibler divergence, sum(target * (log(target) - log_probabilities)), for each row of [..., classes].
/// Its mean is PyTorch's "batchmean".
Loss kl_div_loss(const LossInput& log_probabilities, const LossInput& target, const LossOptions& options = {});

/// One minus the cosine of the angle between the rows of [..., features], over the entries that are valid in both.
Loss cosine_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options = {});

/// The negative log-likelihood of the target under a normal distribution. The variance broadcasts to the mean.
Loss gaussian_nll_loss(const LossInput& mean, const LossInput& target, const LossInput& variance,
                       const GaussianOptions& options = {});

/// The negative log-likelihood of counts, which may be integers, under a Poisson distribution.
Loss poisson_nll_loss(const LossInput& prediction, const LossInput& counts, const PoissonOptions& options = {});

/// A metric, with no gradient: 1 for each row of scores [..., classes] whose largest is at its integer label [...].
/// A valid label that is out of range is an error.
Loss accuracy(const LossInput& scores, const LossInput& labels, const LossOptions& options = {});

}  // namespace lacuna::nn
