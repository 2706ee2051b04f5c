#include "lacuna/nn/ctc.hpp"

#include <limits>

#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/neural/labels.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/special.hpp"
#include "nn/src/losses/access.hpp"
#include "nn/src/losses/reduce.hpp"

namespace lacuna::nn {
namespace {

using detail::fail;
using detail::Requirement;

/// Stands for the logarithm of 0. It is finite, so no derivative meets inf - inf, and f32 holds 10^8 times as much.
constexpr double log_of_no_path = -1e30;

void require_ctc_inputs(const Masked& logits, const Masked& labels, const CtcOptions& options) {
  if (!is_floating(logits.dtype()) || logits.rank() != 3) {
    fail("the logits are {}{}, not floating-point [batch, time, classes]", logits.dtype(), logits.shape());
  }
  const Shape batch{logits.shape().dims()[0]};
  if (!is_integer(labels.dtype()) || !detail::shapes_agree(labels.shape(), {batch.dims()[0], any_size})) {
    fail("the labels are {}{}, but logits [batch, time, classes] = {} need integers [batch, length]", labels.dtype(),
         labels.shape(), logits.shape());
  }
  const std::int64_t classes = logits.shape().dims()[2];
  if (options.blank < 0 || (classes != any_size && options.blank >= classes)) {
    fail("the blank {} is not one of the classes of logits {}", options.blank, logits.shape());
  }
  if (options.weights.has_value()) detail::require_repeats_to("weights", options.weights.shape(), batch);
}

/// [batch, length + 1]: the valid labels, moved to the front, and then blanks. With the extra column there is a place
/// for the blank after the last label.
Var packed_labels(const Masked& labels, const Var& classes, std::int64_t blank) {
  const Masked known = detail::checked_labels(labels, classes);
  const Var samples = unsqueeze(arange(extent(labels, 0)), 1);
  const Var filled = known.fill(blank);
  Var packed =
      detail::checked(filled, Requirement::label_not_blank, filled != blank || !known.valid(), samples, filled);
  if (detail::has_mask(labels)) packed = take_along_axis(packed, argsort(cast(!labels.valid(), DType::i32), 1), 1);
  return pad(packed, {{0, 1}}, blank);
}

/// x [batch, n] moved one place to the right.
Var preceding(const Var& x, const Operand& first) { return pad(x(Slice{}, Slice{.stop = -1}), {{1, 0}}, first); }

/// The forward algorithm. Entry [b, n] of the result is the log-probability that sample b spells its first n labels.
Var prefix_log_probabilities(const Masked& logits, const Var& is_frame, const Var& labels, std::int64_t blank) {
  const Masked scores = log_softmax(logits);
  const auto scores_of = [](const Masked& some) { return maximum(some.fill(log_of_no_path), log_of_no_path); };
  const Var of_blank = scores_of(scores(ellipsis, Slice{blank, blank + 1}));
  const Var of_labels = scores_of(take_along_axis(scores, unsqueeze(labels, 1), 2));
  const Var is_repeat = labels == preceding(labels, blank);

  // The paths that are in the blank before label n, and those that are in label n. Keeping the two apart takes half the
  // exponentials of the usual interleaved row.
  using Paths = std::pair<Var, Var>;
  const auto spelt = [](const Paths& paths) { return logaddexp(paths.first, preceding(paths.second, log_of_no_path)); };
  const auto advance = [&](const Paths& paths, const std::tuple<Var, Var, Var>& frame) {
    const auto& [in_blank, in_label] = paths;
    const auto& [blank_score, label_scores, is_valid] = frame;
    const Var ready = spelt(paths);
    const Var arriving = logaddexp(in_label, where(is_repeat, in_blank, ready));
    return std::tuple{
        Paths(where(is_valid, ready + blank_score, in_blank), where(is_valid, arriving + label_scores, in_label)),
        std::tuple<>()};
  };
  const Var none = full(shape_of(labels), log_of_no_path, logits.dtype());
  const Paths first(preceding(none, 0), none);
  return spelt(std::get<0>(scan(advance, first, std::tuple{of_blank, of_labels, is_frame}, {.axis = 1})));
}

Masked ctc_terms(const Masked& given, const Masked& labels, const CtcOptions& options) {
  require_ctc_inputs(given, labels, options);
  const Var is_wanted = options.weights.has_value() ? options.weights != 0 : ones({}, DType::boolean);
  // What a dropped sample holds must reach no gradient.
  const Masked logits = options.weights.has_value() ? mask(given, reshape(is_wanted, {-1, 1, 1})) : given;
  const Var is_frame = count(logits, 2, {.keep_dims = true}) > 0;
  const Var frames = sum(cast(is_frame, DType::i64), {1, 2});
  const Var lengths = count(labels, 1);

  const Var prefixes = prefix_log_probabilities(logits, is_frame,
                                                packed_labels(labels, extent(logits, 2), options.blank), options.blank);
  Var terms = 0 - squeeze(take_along_axis(prefixes, unsqueeze(lengths, 1), 1), 1);
  // A NaN is not taken for a lack of paths, and stays.
  const Var aligns = !(terms > -log_of_no_path / 2);
  if (detail::is_mean(options.reduction)) terms = terms / cast(maximum(lengths, 1), terms.dtype());

  if (options.unalignable == Unalignable::error) {
    terms =
        detail::checked(terms, Requirement::alignment_exists, aligns || !is_wanted, arange(extent(logits, 0)), frames);
  }
  const double otherwise = options.unalignable == Unalignable::infinity ? std::numeric_limits<double>::infinity() : 0;
  const Var is_sample = frames > 0 || lengths > 0;
  return {where(aligns, terms, otherwise), options.unalignable == Unalignable::skip ? is_sample && aligns : is_sample};
}

}  // namespace

Loss ctc_loss(const LossInput& logits, const LossInput& labels, const CtcOptions& options) {
  return detail::named_loss("ctc_loss", {}, options,
                            [&] { return ctc_terms(logits.masked(), labels.masked(), options); });
}

}  // namespace lacuna::nn
