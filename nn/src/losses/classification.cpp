#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/neural/labels.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/losses/reduce.hpp"

namespace lacuna::nn {
namespace {

using detail::fail;
using detail::matching;
using detail::named_loss;
using detail::Terms;

/// x [..., classes] times the class weights, if there are any.
Masked by_class(const Masked& x, const Var& class_weights) {
  return class_weights.has_value() ? chain(class_weights, x) : x;
}

/// Moves a share of each term to the cross-entropy with an even spread over the valid classes.
Masked smoothed(const Masked& terms, const Masked& log_probabilities, const CrossEntropyOptions& options) {
  const double share = options.label_smoothing;
  return chain(1 - share, terms) - share * mean(by_class(log_probabilities, options.class_weights), -1);
}

/// Leaves out the rows that `rows` [..., 1] rules out, if it has a value, so that what they hold reaches no gradient.
Masked log_softmax_of_rows(const Masked& logits, const Var& rows) {
  return log_softmax(rows.has_value() ? mask(logits, rows) : logits);
}

Terms label_terms(const Masked& logits, const Masked& labels, const CrossEntropyOptions& options) {
  Terms terms{softmax_cross_entropy(logits, labels)};
  if (options.class_weights.has_value()) {
    terms.shares = take(options.class_weights, labels).zero_filled();
    terms.values = chain(terms.shares, terms.values);
  }
  if (options.label_smoothing > 0) {
    const Var rows = detail::has_mask(labels) ? unsqueeze(detail::small_mask(labels), -1) : Var();
    terms.values = smoothed(terms.values, log_softmax_of_rows(logits, rows), options);
  }
  return terms;
}

Terms probability_terms(const Masked& logits, const Masked& target, const CrossEntropyOptions& options) {
  const Var rows = detail::has_mask(target) ? any(detail::small_mask(target), -1, {.keep_dims = true}) : Var();
  const Masked log_probabilities = log_softmax_of_rows(logits, rows);
  const Masked terms = 0 - sum(chain(by_class(target, options.class_weights), log_probabilities), -1);
  return {options.label_smoothing > 0 ? smoothed(terms, log_probabilities, options) : terms};
}

/// Throws unless `labels` are integers [...] for scores [..., classes].
void require_labels_for(const Masked& scores, const Masked& labels) {
  const int rows = scores.rank() - 1;
  if (!is_integer(labels.dtype()) || labels.rank() != rows ||
      !detail::shapes_agree(labels.shape(), Shape(detail::extents(scores.shape(), 0, rows)))) {
    fail("the labels are {}{}, but scores {} need an integer for each row; the classes lie along the last axis",
         labels.dtype(), labels.shape(), scores.shape());
  }
}

}  // namespace

Loss cross_entropy(const LossInput& logits, const LossInput& target, const CrossEntropyOptions& options) {
  return named_loss("cross_entropy", {&logits, &target}, options, [&] {
    const Masked& x = logits.masked();
    detail::require_share("label_smoothing", options.label_smoothing);
    if (x.rank() == 0) fail("the logits are a scalar, not [..., classes]");
    const Shape classes{x.shape().dims()[x.rank() - 1]};
    if (options.class_weights.has_value() && !detail::shapes_agree(options.class_weights.shape(), classes)) {
      fail("the class weights are {}, but logits {} need {}", options.class_weights.shape(), x.shape(), classes);
    }
    if (is_floating(target.masked().dtype()) && target.masked().rank() == x.rank()) {
      return probability_terms(x, matching(target, logits), options);
    }
    require_labels_for(x, target.masked());
    return label_terms(x, target.masked(), options);
  });
}

Loss binary_cross_entropy_with_logits(const LossInput& logits, const LossInput& target,
                                      const BinaryCrossEntropyOptions& options) {
  return named_loss("binary_cross_entropy_with_logits", {&logits, &target}, options, [&] {
    const Masked& x = logits.masked();
    const Masked y = detail::as_floating(matching(target, logits), x.dtype());
    // The shorter softplus(x) - x * y would lose every digit of a confident, correct prediction's loss.
    Masked positive = chain(y, softplus(-x));
    if (options.positive_weights.has_value()) {
      detail::require_repeats_to("positive_weights", options.positive_weights.shape(), x.shape());
      positive = chain(options.positive_weights, positive);
    }
    return positive + chain(1 - y, softplus(x));
  });
}

Loss hinge_loss(const LossInput& scores, const LossInput& labels, const LossOptions& options) {
  return named_loss("hinge_loss", {&scores, &labels}, options, [&] {
    const Masked& x = scores.masked();
    const Masked y = cast(matching(labels, scores), x.dtype());
    // A NaN label is neither positive nor not, and stays NaN.
    return relu(1 - x * where(equal(y, 0), -1, sign(y)));
  });
}

Loss kl_div_loss(const LossInput& log_probabilities, const LossInput& target, const LossOptions& options) {
  return named_loss("kl_div_loss", {&log_probabilities, &target}, options, [&] {
    const Masked& p = matching(target, log_probabilities);
    // A zero adds nothing, and taking its logarithm would give it an infinite gradient.
    return sum(chain(p, log(where(equal(p, 0), 1, p)) - log_probabilities.masked()), -1);
  });
}

Loss cosine_loss(const LossInput& prediction, const LossInput& target, const LossOptions& options) {
  return named_loss("cosine_loss", {&prediction, &target}, options,
                    [&] { return cosine_distance(prediction.masked(), matching(target, prediction), -1); });
}

Loss accuracy(const LossInput& scores, const LossInput& labels, const LossOptions& options) {
  return named_loss("accuracy", {&scores, &labels}, options, [&] {
    const Masked& x = scores.masked();
    require_labels_for(x, labels.masked());
    // A label that is no class would otherwise pass for a miss.
    const Masked classes = detail::checked_labels(labels.masked(), extent(detail::raw_values(x), -1));
    return cast(equal(argmax(x, -1), classes), x.dtype());
  });
}

}  // namespace lacuna::nn
