#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "lacuna/nn/batches.hpp"
#include "lacuna/nn/loss.hpp"
#include "lacuna/nn/mode.hpp"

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
  template <class Function>
  requires requires(Function function) { std::function(function); }
  Objective(Function function) : function_(adapt(std::function(std::move(function)))) {}

  /// Calls the function on the columns of the batch.
  Outcome operator()(const Dataset& batch, Mode mode) const { return function_(batch, mode); }

 private:
  template <class Return, class... Parameters> static auto adapt(std::function<Return(Parameters...)> function) {
    static_assert(!std::same_as<Return, Masked>, "a masked mean has lost its count: give nn::reduce_loss(terms)");
    return [body = std::move(function)](const Dataset& batch, Mode mode) {
      require_columns(batch, (int{!std::same_as<std::decay_t<Parameters>, Mode>} + ... + 0));
      int column = 0;
      // Braces evaluate from left to right.
      std::tuple arguments{argument<std::decay_t<Parameters>>(batch, mode, column)...};
      return outcome_of(std::apply(body, std::move(arguments)), batch);
    };
  }

  template <class T> static T argument(const Dataset& batch, Mode mode, int& column) {
    if constexpr (std::same_as<T, Mode>) {
      return mode;
    } else if constexpr (std::same_as<T, Masked>) {
      return batch.masked(column++);
    } else {
      static_assert(std::same_as<T, Var>, "an objective takes a Var or a Masked for each column, and may take a Mode");
      return batch.plain(column++);
    }
  }

  static void require_columns(const Dataset& batch, int count);
  static Outcome outcome_of(Outcome outcome, const Dataset& /*batch*/) { return outcome; }
  static Outcome outcome_of(Loss loss, const Dataset& /*batch*/) { return {std::move(loss)}; }
  static Outcome outcome_of(const Var& mean_loss, const Dataset& batch);

  std::function<Outcome(const Dataset&, Mode)> function_;
};

}  // namespace lacuna::nn
