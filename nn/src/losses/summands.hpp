#pragma once

#include <string>
#include <vector>

#include "lacuna/nn/loss.hpp"

namespace lacuna::detail {

/// A part of a loss whose two sums add up over batches.
struct Summand {
  Var total;
  Var weight;
  nn::Reduction reduction;
  /// Whether its weight is above 0 even if nothing is valid, as a penalty's is.
  bool is_penalty = false;
};

struct Summands {
  SmallVector<Summand, 1> list;        ///< The losses in order, and then any rest.
  std::vector<Var> coefficients = {};  ///< Of the losses of a combination.
  Var rest = {};  ///< What a combination has besides losses, before any joins it. It may have no value.
  /// Why they do not add up exactly, as in "it takes sqrt of a loss". Empty if they do.
  std::string flaw = {};
};

/// How what a combination has besides losses adds up.
enum class Rest : std::uint8_t { penalty, mean_over_samples, sum_over_samples };

/// How to take a combination apart.
struct Partition {
  /// For each loss, whether its value goes to the rest and only its weight stays.
  std::vector<bool> joins_rest = {};
  /// Whether to leave it whole, as a rest alone.
  bool is_whole = false;
  Rest rest = Rest::penalty;
};

/// `samples`, if it has a value, replaces the weight of a rest.
Summands summands_of(const nn::Loss& loss, const Partition& partition = {}, const Var& samples = {});

/// What to tell the user of a flaw in `subject`, such as "the loss".
std::string flaw_notice(std::string_view subject, std::string_view flaw);

}  // namespace lacuna::detail
