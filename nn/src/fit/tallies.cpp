#include "nn/src/fit/tallies.hpp"

#include <algorithm>
#include <limits>

namespace lacuna::detail {
namespace {

double value_of(const Tally& tally) {
  const auto is_loss = [](const Sum& sum) { return sum.kind != Sum::Kind::penalty; };
  const auto has_scored = [&](const Sum& sum) { return is_loss(sum) && (sum.weight != 0 || sum.total != 0); };
  if (std::ranges::any_of(tally, is_loss) && std::ranges::none_of(tally, has_scored)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  double value = 0;
  for (const Sum& sum : tally)
    value += sum.kind != Sum::Kind::sum && sum.weight != 0 ? sum.total / sum.weight : sum.total;
  return value;
}

}  // namespace

void add_batch(Tally& tally, const Tally& batch) {
  // A checkpoint's sums for another objective, or of a combination as a whole, cannot be carried on.
  if (tally.size() != batch.size()) tally = Tally(batch.size(), {});
  for (int i = 0; i < batch.size(); ++i) {
    tally[i] = {tally[i].total + batch[i].total, tally[i].weight + batch[i].weight, batch[i].kind};
  }
}

nn::Metrics metrics_of(const Tallies& tallies) {
  nn::Metrics metrics;
  for (const auto& [name, tally] : tallies) metrics[name] = value_of(tally);
  return metrics;
}

}  // namespace lacuna::detail
