#pragma once

#include "lacuna/nn/listeners.hpp"

namespace lacuna::detail {

/// What one summand of a metric has added up to over the batches so far.
struct Sum {
  /// Checkpoints hold these numbers.
  enum class Kind : std::uint8_t { sum, mean, penalty };

  double total = 0;
  double weight = 0;
  Kind kind = Kind::mean;
};

using Tally = SmallVector<Sum, 1>;
using Tallies = std::map<std::string, Tally, std::less<>>;

/// Adds the sums of one batch.
void add_batch(Tally& tally, const Tally& batch);

/// A metric none of whose losses had anything valid is NaN.
nn::Metrics metrics_of(const Tallies& tallies);

}  // namespace lacuna::detail
