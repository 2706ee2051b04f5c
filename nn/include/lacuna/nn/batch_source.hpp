#pragma once

#include <functional>

#include "lacuna/autodiff/random.hpp"
#include "lacuna/nn/batches.hpp"

namespace lacuna::nn {

/// The batch that a BatchSource is asked for. Requests come in order, on one thread, from wherever training starts or
/// resumes.
struct BatchRequest {
  std::int64_t pass;   ///< The pass over the data, from 0.
  std::int64_t index;  ///< The batch within that pass, from 0.
  /// The part of the batch to give. They are 0 and 1 unless the source is `sharded` and there are several ranks.
  int shard;
  /// How many parts the batch has.
  int shards;
  /// For augmentation. It depends on the source's seed and on the numbers above alone, so a resumed run draws alike.
  Rng rng;
};

/// Options for a `BatchSource`.
struct BatchSourceOptions {
  /// It seeds each request's generator.
  std::uint64_t seed = 0;
  /// How many batches a thread of its own may read ahead of the training. With 0 there is no such thread.
  int read_ahead = 2;
  /// The source reads only the requested shard. Otherwise every rank reads the whole batch, and keeps its share.
  bool sharded = false;
};

/// Batches that are read or made when they are needed, for data that does not fit in memory.
struct BatchSource {
  /// The number of batches in a pass.
  std::int64_t count;
  /// Gives a batch, with the same columns each time. If it depends on the request alone, training resumes exactly.
  std::function<Dataset(BatchRequest)> read;
  /// Its seed, and how it is read.
  BatchSourceOptions options = {};
};

}  // namespace lacuna::nn
