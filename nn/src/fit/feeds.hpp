#pragma once

#include <functional>
#include <set>

#include "lacuna/nn/batch_source.hpp"
#include "lacuna/nn/ranks.hpp"

namespace lacuna::detail {

/// What decides the batch that a step sees, as numbers under their names in a checkpoint.
using OrderEntries = std::vector<std::pair<std::string_view, std::int64_t>>;

/// This rank's shard of the batch of each step, from a Dataset or from a BatchSource.
struct Feed {
  std::int64_t batches_per_pass;
  OrderEntries order;
  /// The sizes of whole batches. It is empty if they are not known beforehand.
  std::set<std::int64_t> batch_sizes;
  int read_ahead;
  std::function<nn::Dataset(std::int64_t step)> shard_at;
};

/// These refer to their arguments.
Feed feed_of(const nn::Dataset& data, const nn::BatchOptions& options, const nn::Ranks* ranks);
Feed feed_of(const nn::BatchSource& source, const nn::Ranks* ranks);

/// The dtypes of the columns, as a list for messages.
std::string column_dtypes(const nn::Dataset& data);

}  // namespace lacuna::detail
