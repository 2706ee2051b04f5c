#include "lacuna/nn/decoding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/src/decoding/scores.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

using detail::best_places;
using detail::fail;
using detail::log_of_zero;
using Tokens = std::vector<std::int64_t>;

/// What every decoder asks of its model, with the checks on the answers.
class Feeder {
 public:
  explicit Feeder(const DecodeOptions& options) : options_(options) {
    detail::require_not_negative("max_length", static_cast<double>(options.max_length));
  }

  /// Feeds all of the prompt but its last token, which it returns.
  std::int64_t start(NextLogits& model, const Tokens& prompt) const {
    if (!model) fail("the model is an empty function");
    if (prompt.empty()) fail("the prompt is empty; the model needs a token to start from");
    for (std::size_t i = 0; i + 1 < prompt.size() && options_.max_length > 0; ++i) model(prompt[i]);
    return prompt.back();
  }

  /// The log-probability of each token that could follow this one.
  std::vector<double> feed(NextLogits& model, std::int64_t token) {
    const Masked logits = model(token).masked();
    if (logits.rank() == 0 || logits.size() == 0 || logits.size() != logits.shape().dims().back()) {
      fail("the model gave logits {}, not [vocabulary] for the next token alone", logits.shape());
    }
    if (vocabulary_ != 0 && logits.size() != vocabulary_) {
      fail("the model gave {} logits, and before that {}", logits.size(), vocabulary_);
    }
    vocabulary_ = logits.size();
    if (const std::int64_t end = options_.end_token.value_or(0); end < 0 || end >= vocabulary_) {
      fail("the end token {} is not one of the model's {} tokens", end, vocabulary_);
    }
    std::vector<double> scores = detail::log_probabilities_of(logits);
    if (std::ranges::max(scores) == log_of_zero) fail("no token can follow {}: every logit is hidden or -inf", token);
    return scores;
  }

  std::int64_t vocabulary() const { return vocabulary_; }

 private:
  DecodeOptions options_;
  std::int64_t vocabulary_ = 0;
  NoGrad untracked_;
};

/// Follows one sequence, for which `choose` picks each token from the log-probabilities.
template <class Choose>
Hypothesis write_one(NextLogits& model, const Tokens& prompt, const DecodeOptions& options, const Choose& choose) {
  Feeder feeder(options);
  Hypothesis written;
  std::int64_t token = feeder.start(model, prompt);
  while (!written.ended && std::ssize(written.tokens) < options.max_length) {
    const std::vector<double> scores = feeder.feed(model, token);
    token = choose(scores);
    written.log_probability += scores[token];
    written.ended = token == options.end_token;
    if (!written.ended) written.tokens.push_back(token);
  }
  written.score = written.log_probability;
  return written;
}

std::int64_t likeliest_token(const std::vector<double>& scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

/// The token on which `draw`, from [0, 1), falls.
std::int64_t drawn_token(const std::vector<double>& scores, double draw, const SamplingOptions& options) {
  if (options.temperature == 0) return likeliest_token(scores);
  const Tokens ranked = best_places(scores, options.top_k.value_or(std::ssize(scores)));
  std::vector<double> running(ranked.size());
  std::ranges::transform(ranked, running.begin(), [&](std::int64_t token) {
    return std::exp((scores[token] - scores[ranked.front()]) / options.temperature);
  });
  std::partial_sum(running.begin(), running.end(), running.begin());
  const auto last_kept = std::lower_bound(running.begin(), running.end(), options.top_p * running.back());
  return ranked[std::upper_bound(running.begin(), last_kept, draw * *last_kept) - running.begin()];
}

class BeamSearch {
 public:
  BeamSearch(NextLogits model, const Tokens& prompt, const BeamOptions& options)
      : options_(options), feeder_({options.max_length, options.end_token}) {
    const std::int64_t last = feeder_.start(model, prompt);
    beams_.push_back({std::move(model), last, {}});
  }

  std::vector<Hypothesis> run() && {
    if (options_.max_length == 0) return {Hypothesis{}};
    for (std::int64_t length = 1; !beams_.empty(); ++length) branch(select(extend(), length));
    return std::move(finished_);
  }

 private:
  struct Beam {
    NextLogits model;
    std::int64_t unfed;  // The token that the model gets next.
    Hypothesis written;
  };

  struct Branch {
    std::int64_t parent;
    Hypothesis written;
  };

  /// The log-probability of each beam with each token after it: [beams, vocabulary].
  std::vector<double> extend() {
    std::vector<double> totals;
    for (Beam& beam : beams_) {
      for (const double score : feeder_.feed(beam.model, beam.unfed)) {
        totals.push_back(beam.written.log_probability + score);
      }
    }
    return totals;
  }

  /// Of the best `width` extensions, it finishes those that stop here. It returns the best `width` that go on.
  std::vector<Branch> select(const std::vector<double>& totals, std::int64_t length) {
    std::vector<Branch> branches;
    // Each beam has one way to end, so these hold enough that go on.
    const Tokens ranked = best_places(totals, std::min(options_.width, std::ssize(totals)) + std::ssize(beams_));
    for (std::int64_t rank = 0; rank < std::ssize(ranked) && std::ssize(branches) < options_.width; ++rank) {
      const std::int64_t parent = ranked[rank] / feeder_.vocabulary();
      const std::int64_t token = ranked[rank] % feeder_.vocabulary();
      const double total = totals[ranked[rank]];
      Hypothesis written{beams_[parent].written.tokens, total, penalized(total, length), token == options_.end_token};
      if (!written.ended) written.tokens.push_back(token);
      if (!written.ended && length < options_.max_length) {
        branches.push_back({parent, std::move(written)});
      } else if (rank < options_.width) {
        finish(std::move(written));
      }
    }
    std::erase_if(branches, [&](const Branch& branch) { return !could_place(branch.written.log_probability, length); });
    return branches;
  }

  void finish(Hypothesis written) {
    const auto worse = std::ranges::upper_bound(finished_, written.score, std::greater(), &Hypothesis::score);
    finished_.insert(worse, std::move(written));
    if (std::ssize(finished_) > options_.width) finished_.pop_back();
  }

  double penalized(double log_probability, std::int64_t length) const {
    return log_probability / std::pow(static_cast<double>(length), options_.length_penalty);
  }

  /// Whether a sequence would get among the finished ones if all further tokens were certain.
  bool could_place(double log_probability, std::int64_t length) const {
    const std::int64_t best_length = options_.length_penalty > 0 ? options_.max_length : length + 1;
    return std::ssize(finished_) < options_.width || penalized(log_probability, best_length) > finished_.back().score;
  }

  /// Beams that shared one state would each hear the others' tokens, and still give a plausible answer.
  void require_independent_copies(const Beam& beam, std::int64_t token) {
    NextLogits one = beam.model;
    NextLogits other = beam.model;
    if (feeder_.feed(one, token) == feeder_.feed(other, token)) return;
    fail("two copies of the model answer one token differently; capture its state, such as a Session, by value");
  }

  /// A model may hold a large cache. So those with no branch go first, and a parent's last branch takes its own.
  void branch(std::vector<Branch> branches) {
    std::vector<std::int64_t> heirs(beams_.size());
    for (const Branch& branch : branches) ++heirs[branch.parent];
    for (std::size_t parent = 0; parent < beams_.size(); ++parent) {
      if (heirs[parent] == 0) beams_[parent].model = nullptr;
    }
    std::vector<Beam> next;
    next.reserve(branches.size());
    for (Branch& branch : branches) {
      NextLogits& model = beams_[branch.parent].model;
      const std::int64_t token = branch.written.tokens.back();
      if (heirs[branch.parent] > 1 && !std::exchange(has_forked_, true))
        require_independent_copies(beams_[branch.parent], token);
      next.push_back(
          {--heirs[branch.parent] == 0 ? std::move(model) : NextLogits(model), token, std::move(branch.written)});
    }
    beams_ = std::move(next);
  }

  BeamOptions options_;
  Feeder feeder_;
  std::vector<Beam> beams_;
  bool has_forked_ = false;
  std::vector<Hypothesis> finished_;  // The best first.
};

}  // namespace

Hypothesis greedy_decode(NextLogits model, const Tokens& prompt, const DecodeOptions& options) {
  return detail::with_context("greedy_decode", [&] { return write_one(model, prompt, options, likeliest_token); });
}

Hypothesis sample_decode(Rng& rng, NextLogits model, const Tokens& prompt, const SamplingOptions& options) {
  return detail::with_context("sample_decode", [&] {
    detail::require_not_negative("temperature", options.temperature);
    detail::require_positive("top_k", static_cast<double>(options.top_k.value_or(1)));
    detail::require_share("top_p", options.top_p);
    return write_one(model, prompt, {options.max_length, options.end_token}, [&](const std::vector<double>& scores) {
      return drawn_token(scores, uniform(rng, {}, {.dtype = DType::f64}).item(), options);
    });
  });
}

std::vector<Hypothesis> beam_decode(NextLogits model, const Tokens& prompt, const BeamOptions& options) {
  return detail::with_context("beam_decode", [&] {
    detail::require_positive("width", static_cast<double>(options.width));
    if (!std::isfinite(options.length_penalty)) fail("length_penalty must be finite, not {}", options.length_penalty);
    return BeamSearch(std::move(model), prompt, options).run();
  });
}

}  // namespace lacuna::nn
