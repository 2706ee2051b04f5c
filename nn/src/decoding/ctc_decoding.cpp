#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/nn/ctc.hpp"
#include "nn/src/decoding/scores.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

using detail::fail;
using detail::log_of_zero;
using Frame = std::span<const double>;

/// Calls `visit` with the log-probabilities [classes] of each frame that is not hidden.
template <class Visit> void for_each_frame(const Masked& logits, std::int64_t blank, const Visit& visit) {
  if (logits.rank() != 2) {
    fail("the logits are {}, not [time, classes]; decode each sample of a batch, `logits(i)`", logits.shape());
  }
  const std::int64_t classes = logits.shape()[1];
  if (blank < 0 || blank >= classes) fail("the blank {} is not one of the classes of logits {}", blank, logits.shape());
  const std::vector<double> scores = detail::log_probabilities_of(logits);
  const std::vector<std::int64_t> valid_classes = count(logits, 1).value().to_vector<std::int64_t>();
  for (std::int64_t t = 0; t < std::ssize(valid_classes); ++t) {
    if (valid_classes[t] == 0) continue;
    const Frame frame = Frame(scores).subspan(t * classes, classes);
    if (std::ranges::max(frame) == log_of_zero) fail("every valid logit of frame {} is -inf", t);
    visit(frame);
  }
}

double log_of_sum(double a, double b) {
  const double larger = std::max(a, b);
  return larger == log_of_zero ? larger : larger + std::log1p(std::exp(-std::abs(a - b)));
}

class PrefixSearch {
 public:
  explicit PrefixSearch(const CtcBeamOptions& options) : blank_(options.blank), width_(options.width) {}

  void advance(Frame frame) {
    // [beams, classes]: each prefix with one more label. The blank's column stands for the prefix as it is.
    const std::int64_t classes = std::ssize(frame);
    std::vector<double> totals;
    totals.reserve(beams_.size() * classes);
    std::map<std::int64_t, std::int64_t> row_of;
    for (const Beam& beam : beams_) {
      row_of.emplace(beam.prefix, std::ssize(row_of));
      const double either = beam.total();
      for (std::int64_t label = 0; label < classes; ++label) {
        totals.push_back((label == prefixes_[beam.prefix].last ? beam.in_blank : either) + frame[label]);
      }
    }

    std::vector<Beam> unchanged;
    for (const Beam& beam : beams_) {
      const Prefix& prefix = prefixes_[beam.prefix];
      Beam next{beam.prefix, beam.total() + frame[blank_], log_of_zero};
      if (prefix.last != none) next.in_label = beam.in_label + frame[prefix.last];
      // A shorter prefix that grows into this one adds its paths here, and is no candidate of its own.
      if (const auto parent = row_of.find(prefix.parent); parent != row_of.end()) {
        double& grown = totals[parent->second * classes + prefix.last];
        next.in_label = log_of_sum(next.in_label, std::exchange(grown, log_of_zero));
      }
      totals[std::ssize(unchanged) * classes + blank_] = next.total();
      unchanged.push_back(next);
    }

    beams_.clear();
    for (const std::int64_t place : detail::best_places(totals, width_)) {
      const Beam& source = unchanged[place / classes];
      const std::int64_t label = place % classes;
      beams_.push_back(label == blank_ ? source : Beam{extended(source.prefix, label), log_of_zero, totals[place]});
    }
  }

  std::vector<Hypothesis> hypotheses() const {
    std::vector<Hypothesis> found;
    for (const Beam& beam : beams_) {
      std::vector<std::int64_t> labels;
      for (std::int64_t at = beam.prefix; at != 0; at = prefixes_[at].parent) labels.push_back(prefixes_[at].last);
      found.push_back({{labels.rbegin(), labels.rend()}, beam.total(), beam.total(), true});
    }
    return found;
  }

 private:
  static constexpr std::int64_t none = -1;

  /// A node of the tree of prefixes, whose root, number 0, is the empty one.
  struct Prefix {
    std::int64_t parent;
    std::int64_t last;
  };

  /// The log-probabilities of a prefix's paths that end in a blank, and of those that end in its last label.
  struct Beam {
    std::int64_t prefix;
    double in_blank;
    double in_label;

    double total() const { return log_of_sum(in_blank, in_label); }
  };

  /// A prefix that left the beam and comes back gets its old number, by which its extensions know it.
  std::int64_t extended(std::int64_t parent, std::int64_t label) {
    const auto [entry, is_new] = numbers_.try_emplace({parent, label}, std::ssize(prefixes_));
    if (is_new) prefixes_.push_back({parent, label});
    return entry->second;
  }

  std::int64_t blank_;
  std::int64_t width_;
  std::vector<Prefix> prefixes_{{none, none}};
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> numbers_;
  std::vector<Beam> beams_{{0, 0, log_of_zero}};  // The likeliest first.
};

}  // namespace

Hypothesis ctc_greedy_decode(const MaybeMasked& logits, const CtcDecodeOptions& options) {
  return detail::with_context("ctc_greedy_decode", [&] {
    Hypothesis path{.tokens = {}, .ended = true};
    std::int64_t previous = options.blank;
    for_each_frame(logits.masked(), options.blank, [&](Frame frame) {
      const std::int64_t label = std::ranges::max_element(frame) - frame.begin();
      if (label != options.blank && label != previous) path.tokens.push_back(label);
      path.log_probability += frame[label];
      previous = label;
    });
    path.score = path.log_probability;
    return path;
  });
}

std::vector<Hypothesis> ctc_beam_decode(const MaybeMasked& logits, const CtcBeamOptions& options) {
  return detail::with_context("ctc_beam_decode", [&] {
    detail::require_positive("width", static_cast<double>(options.width));
    PrefixSearch search(options);
    for_each_frame(logits.masked(), options.blank, [&](Frame frame) { search.advance(frame); });
    return search.hypotheses();
  });
}

}  // namespace lacuna::nn
