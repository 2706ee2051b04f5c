#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "lacuna/nn/listeners.hpp"

namespace lacuna::nn {

/// Options for a `WeightAverage`.
struct WeightAverageOptions {
  /// Each set of weights counts this many times as much as the next. With 1, all count alike.
  double decay = 0.999;
  /// The number of steps at the start to leave out.
  std::int64_t skip = 0;
  /// After those, take the weights once in this many steps.
  std::int64_t every = 1;
  /// Average the store's floating-point buffers too, such as the running statistics of batch norms.
  bool buffers = false;
};

/// An average of the weights that training has passed through. It is divided by the sum of its factors, so it owes
/// nothing to the first values. It is kept in f64 cells of the store, which checkpoints hold and the state dict does
/// not. Copies are the same average.
class WeightAverage {
 public:
  /// Makes its cells in a scope of its own, such as `store.root() / "average"`.
  WeightAverage(const Scope& scope, const std::vector<Parameter>& parameters, WeightAverageOptions options = {});

  /// Call it after each step of the optimizer. It works inside `compile`.
  void update();
  /// Calls `update`, compiled, after each step of `fit`.
  Listener listener() const;

  /// How many sets of weights are in it. While there are none, the weights themselves stand for their average.
  std::int64_t count() const;

  /// Calls `function` with the average in place of the weights, and gives its result. They are frozen meanwhile, and
  /// then as they were, after an exception too. It works inside `compile` and an objective.
  template <std::invocable Function> std::decay_t<std::invoke_result_t<Function>> use(Function function) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
      run_in_place_of_weights(std::ref(function));
    } else {
      std::optional<std::decay_t<std::invoke_result_t<Function>>> result;
      run_in_place_of_weights([&] { result.emplace(function()); });
      return std::move(*result);
    }
  }

  /// Replaces the weights with their average for good.
  void assign_to_weights() const;

 private:
  struct Cells;

  void run_in_place_of_weights(const std::function<void()>& function) const;

  std::shared_ptr<Cells> cells_;
};

}  // namespace lacuna::nn
