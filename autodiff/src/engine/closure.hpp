#pragma once

#include <functional>

#include "autodiff/src/engine/recording.hpp"

// From C++ to a Body. A user's function is traced first, and its trace is then replayed in a closure, where the cells
// that it touched are plain values.
namespace lacuna::detail {

using ListFunction = std::function<VarList(std::span<const Var>)>;

/// A body, whose placeholders are its parameters and then the values that it captured from outside.
struct Closure {
  GraphData body;
  VarList captures;

  Body share_body() { return std::make_shared<const GraphData>(std::move(body)); }
};

/// Records a function that touches no cell. It starts with the `captured` values, whether it uses them or not. A body
/// always has a result, so one with none gets a constant.
Closure close_over(Recording::Scope scope, std::span<const Spec> parameters, const ListFunction& function,
                   std::span<const Var> captured = {});

/// A user's function, recorded with the values that its cells have at this point.
class Trace {
 public:
  /// The function gets stand-ins with the types of `examples`, which are tracked where those are. Errors name `caller`.
  /// In a loop, the first `states` results become the first arguments.
  Trace(std::string_view caller, std::span<const Var> examples, const ListFunction& function, int states = 0);

  int result_count() const { return static_cast<int>(graph_.results.size()); }
  /// The cells that it assigns.
  const std::vector<State>& assigned() const { return assigned_; }
  /// Whether that result was tracked.
  bool tracks(int result) const { return tracked_[result]; }
  /// Whether a result was computed from a loss.
  bool gives_losses() const { return gives_losses_; }

  /// Its results, and then the next values of the `assigned` cells. Those start from `carried`, unless it is empty.
  VarList operator()(std::span<const Var> arguments, std::span<const Var> carried = {}) const;

  /// For a caller that replays it in a way of its own. The placeholders are the arguments and then the captures.
  const GraphData& graph() const { return graph_; }
  const VarList& captures() const { return captures_; }
  const VarList& cell_values() const { return cell_values_; }

 private:
  VarList record(std::span<const Var> examples, const ListFunction& function);

  GraphData graph_;
  std::vector<bool> tracked_;
  VarList captures_;
  VarList cell_values_;
  std::vector<State> assigned_;
  bool gives_losses_ = false;
};

}  // namespace lacuna::detail
