#pragma once

#include "nn/src/fit/steps.hpp"

namespace lacuna::detail {

/// Scores one pass of a feed, in evaluation mode, as often as it is asked to.
class Evaluator {
 public:
  Evaluator(Feed feed, const nn::Objective& objective, Split split, bool same_draws, Notices& notices);

  nn::Metrics run();
  /// Whether the objective has drawn random numbers.
  bool draws() const { return step_.draws(); }

 private:
  Feed feed_;
  const nn::Objective& objective_;
  BatchStep step_;
  bool same_draws_;
};

/// All of the data, which `role` names if it is empty.
Feed evaluation_feed(const nn::Dataset& data, std::int64_t batch_size, const nn::ColumnList& sequences,
                     const nn::Ranks* ranks, std::string_view role);

}  // namespace lacuna::detail
