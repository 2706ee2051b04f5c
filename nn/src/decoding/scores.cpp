#include "nn/src/decoding/scores.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/fail.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"

namespace lacuna::detail {

std::vector<double> log_probabilities_of(const Masked& logits) {
  if (!is_floating(logits.dtype())) fail("the logits are {}, not f32 or f64", logits.dtype());
  const Masked wide = cast(detach(logits), DType::f64);
  // Hiding -inf keeps a row of nothing else from turning to NaN.
  const Masked possible = mask(wide, wide.fill(log_of_zero) != log_of_zero);
  std::vector<double> scores = log_softmax(possible).fill(log_of_zero).value().to_vector<double>();
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) fail("a logit is NaN");
  return scores;
}

std::vector<std::int64_t> best_places(std::span<const double> scores, std::int64_t count) {
  std::vector<std::int64_t> positions;
  for (std::int64_t place = 0; place < std::ssize(scores); ++place) {
    if (scores[place] > log_of_zero) positions.push_back(place);
  }
  const auto is_better = [&](std::int64_t a, std::int64_t b) {
    return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
  };
  if (count < std::ssize(positions)) {
    std::nth_element(positions.begin(), positions.begin() + count, positions.end(), is_better);
    positions.resize(count);
  }
  std::sort(positions.begin(), positions.end(), is_better);
  return positions;
}

}  // namespace lacuna::detail
