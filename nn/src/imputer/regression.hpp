#pragma once

#include "nn/src/imputer/columns.hpp"

namespace lacuna::detail::imputer {

/// A normal distribution over a row's channels, fitted by expectation-maximisation. A gap gets its mean given the rest
/// of the row. Each of the first `numbers` channels is bent by a logarithm if that makes it likelier.
class Regression {
 public:
  Regression(const nn::Scope& scope, std::int64_t channels);

  /// How many rows are worth giving to `fit`, whose cost grows as the cube of the channels.
  std::int64_t affordable_rows() const;
  void fit(const Masked& rows, std::int64_t numbers);

  Guess operator()(const Masked& rows) const;

 private:
  State bend_;
  State reach_;  // [2, channels]: the least and the largest estimate.
  State mean_;
  State precision_;
};

}  // namespace lacuna::detail::imputer
