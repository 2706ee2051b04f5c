#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lacuna/nn/detail/columns.hpp"
#include "lacuna/nn/loss.hpp"

namespace lacuna::nn {

/// Something to report beside the loss, such as `{"accuracy", nn::accuracy(logits, labels)}`.
struct Metric {
  std::string name;  ///< Its key in `Metrics`. "loss" is taken.
  Loss value;        ///< Its total and weight add up over the batches.
};

/// What one batch scored. Every batch has the same metrics.
struct Outcome {
  Loss loss;                         ///< What is minimised.
  std::vector<Metric> metrics = {};  ///< What is only reported.
};

/// The function of a batch that `fit` minimises. It is compiled, so it must not read values.
class Objective {
 public:
  /// `function` takes a Var or a Masked for each column and, if it wants, a Mode. It gives an Outcome, a Loss, or a
  /// scalar Var: a linear combination of losses, in which anything else is a penalty or a mean over the samples.
  /// A parameter that is `auto` gets a Masked.
  template <detail::TakesColumns Function>
  Objective(Function function)
      : function_([body = std::move(function)](const Dataset& batch, Mode mode) mutable {
          auto given = detail::call_on_columns("the objective", body, batch, mode);
          static_assert(!std::same_as<decltype(given), Masked>,
                        "a masked mean has lost its count: give nn::reduce_loss(terms)");
          return outcome_of(std::move(given), batch);
        }) {}

  /// Calls the function on the columns of the batch.
  Outcome operator()(const Dataset& batch, Mode mode) const { return function_(batch, mode); }

 private:
  static Outcome outcome_of(Outcome outcome, const Dataset& /*batch*/) { return outcome; }
  static Outcome outcome_of(Loss loss, const Dataset& /*batch*/) { return {std::move(loss)}; }
  static Outcome outcome_of(const Var& mean_loss, const Dataset& batch);

  std::function<Outcome(const Dataset&, Mode)> function_;
};

}  // namespace lacuna::nn
