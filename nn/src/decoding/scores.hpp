#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

// Decoders choose among plain doubles, in which a long sum of log-probabilities keeps its digits.
namespace lacuna::detail {

inline constexpr double log_of_zero = -std::numeric_limits<double>::infinity();

/// `log_softmax` along the last axis, in row-major order, with -inf where a logit is hidden. Throws for a valid NaN.
std::vector<double> log_probabilities_of(const Masked& logits);

/// The positions of the `count` highest scores above -inf, the highest first, and the earliest first among equals.
std::vector<std::int64_t> best_places(std::span<const double> scores, std::int64_t count);

}  // namespace lacuna::detail
