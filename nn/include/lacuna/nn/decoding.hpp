#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "lacuna/autodiff/random.hpp"

/// @file
/// Writing a sequence with a model that predicts each token from those before it. A decoder feeds the model a prompt of
/// at least one token, and then each token that it chooses but the last. No gradient is tracked.
namespace lacuna::nn {

/// A model on one stream: it is fed a token, and gives the logits [vocabulary] of the next, with any leading axes of
/// extent 1. A token whose logit is hidden or -inf is never chosen. Copies must go on independently, so capture the
/// stream's state by value.
using NextLogits = std::function<MaybeMasked(std::int64_t token)>;

/// What a decoder wrote.
struct Hypothesis {
  /// Without the prompt and the end token.
  std::vector<std::int64_t> tokens;
  /// That of the tokens and any end token, by the model's own softmax.
  double log_probability = 0;
  /// What a beam search ranks by: the log-probability, after any length penalty.
  double score = 0;
  /// False if the length limit cut it short.
  bool ended = false;
};

/// Options for `greedy_decode`. The other options structs begin with the same two members.
struct DecodeOptions {
  /// The most tokens to write, an end token included.
  std::int64_t max_length = 256;
  /// The token that ends a sequence.
  std::optional<std::int64_t> end_token = std::nullopt;
};

/// Options for `sample_decode`. The last three apply in their order.
struct SamplingOptions {
  std::int64_t max_length = 256;                         ///< As in `DecodeOptions`.
  std::optional<std::int64_t> end_token = std::nullopt;  ///< As in `DecodeOptions`.
  /// Divides the logits. At 0 the likeliest token is taken.
  double temperature = 1;
  /// Keep only this many of the likeliest tokens.
  std::optional<std::int64_t> top_k = std::nullopt;
  /// Of those, keep the fewest that have this share of their probability, and at least one.
  double top_p = 1;
};

/// Options for `beam_decode`.
struct BeamOptions {
  std::int64_t max_length = 256;                         ///< As in `DecodeOptions`.
  std::optional<std::int64_t> end_token = std::nullopt;  ///< As in `DecodeOptions`.
  /// How many sequences are followed at once, and the most that are returned.
  std::int64_t width = 4;
  /// A score is the log-probability over the length, an end token included, to this power. Above 0 it favours length.
  double length_penalty = 0;
};

/// Takes the likeliest token at each step, and the lowest of equals.
Hypothesis greedy_decode(NextLogits model, const std::vector<std::int64_t>& prompt, const DecodeOptions& options = {});

/// Draws each token, by one draw from `rng`.
Hypothesis sample_decode(Rng& rng, NextLogits model, const std::vector<std::int64_t>& prompt,
                         const SamplingOptions& options = {});

/// The sequences that a beam search finds, the best score first. It copies the model only where a sequence forks,
/// and at the first fork makes two more calls to check that copies are independent.
std::vector<Hypothesis> beam_decode(NextLogits model, const std::vector<std::int64_t>& prompt,
                                    const BeamOptions& options = {});

}  // namespace lacuna::nn
