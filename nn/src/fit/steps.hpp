#pragma once

#include "lacuna/autodiff/compile.hpp"
#include "lacuna/nn/fit.hpp"

namespace lacuna::detail {

/// What one metric has added up to over the batches so far.
struct Tally {
  double total = 0;
  double weight = 0;
  bool is_mean = true;
};
using Tallies = std::map<std::string, Tally, std::less<>>;

nn::Metrics metrics_of(const Tallies& tallies);

/// The compiled work on one batch: the objective on this rank's shard, the sum over the ranks, and any update.
class BatchStep {
 public:
  /// With no optimizer it evaluates.
  BatchStep(const nn::Objective& objective, nn::Optimizer* optimizer, int micro_batches, const nn::Ranks* ranks);
  BatchStep(const BatchStep&) = delete;
  BatchStep& operator=(const BatchStep&) = delete;

  /// Adds the whole batch's loss and metrics to `tallies`.
  void run(const nn::Batches& batches, std::int64_t index, Tallies& tallies);
  /// The metrics of all the batches.
  nn::Metrics run_all(const nn::Batches& batches);

 private:
  using Scores = std::vector<nn::Loss>;  // The loss, and then the metrics.

  Scores record(const nn::Dataset& shard);
  Scores scores_of(const nn::Outcome& outcome);

  const nn::Objective& objective_;
  nn::Optimizer* optimizer_;
  int micro_batches_;
  const nn::Ranks* ranks_;
  std::vector<std::string> names_;  // Of the scores, once the objective has run.
  Compiled<Scores(std::vector<Masked>)> compiled_;
};

}  // namespace lacuna::detail
