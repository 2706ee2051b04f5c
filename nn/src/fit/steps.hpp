#pragma once

#include "lacuna/autodiff/compile.hpp"
#include "lacuna/nn/fit.hpp"
#include "nn/src/fit/feeds.hpp"
#include "nn/src/fit/notices.hpp"
#include "nn/src/fit/survey.hpp"
#include "nn/src/fit/tallies.hpp"

namespace lacuna::detail {

/// How a batch is cut up on its way to the objective.
struct Split {
  int micro_batches;
  const nn::Ranks* ranks;
};

/// The compiled work on one batch: the objective on this rank's shard, the sum over the ranks, and any update.
class BatchStep {
 public:
  /// With no optimizer it evaluates.
  BatchStep(const nn::Objective& objective, nn::Optimizer* optimizer, const Feed& feed, Split split, Notices& notices);
  BatchStep(const BatchStep&) = delete;
  BatchStep& operator=(const BatchStep&) = delete;

  /// Adds the whole batch's loss and metrics to `tallies`.
  void run(const nn::Dataset& shard, Tallies& tallies);
  /// Whether the objective has drawn random numbers.
  bool draws() const { return draws_; }
  /// Gives notice of any targets that were left unscored since the last call.
  void report_unscored();

 private:
  using SummandList = decltype(Summands::list);
  /// What the objective gave for one part.
  struct Scored {
    SummandList loss;
    /// The total and the weight of each summand of each score, and then the numbers of unscored and of valid targets.
    std::vector<Var> sums;
  };

  /// Gives the sums of the whole batch.
  std::vector<Var> record(const nn::Dataset& shard);
  Scored score(const nn::Dataset& part);
  void note_names(const nn::Outcome& outcome);
  std::vector<Var> whole_divisors(const SummandList& first, const std::vector<nn::Dataset>& later_parts) const;
  std::vector<Parameter> parameters_reached(const Gradients& gradients);
  void update(const std::vector<Var>& sums, Gradients gradients, bool is_undivided);

  const nn::Objective& objective_;
  nn::Optimizer* optimizer_;
  const Feed& feed_;
  Split split_;
  Notices& notices_;
  // These three are by score, the loss first, once the objective has run.
  std::vector<std::string> names_;
  std::vector<Verdict> verdicts_;
  std::vector<Tally> layouts_;  // With the latest batch's sums.
  bool draws_ = false;
  double unscored_ = 0;
  double valid_targets_ = 0;
  Compiled<std::vector<Var>(std::vector<Masked>)> compiled_;
};

}  // namespace lacuna::detail
