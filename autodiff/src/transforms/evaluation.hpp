#pragma once

#include <span>
#include <string_view>

#include "autodiff/src/engine/closure.hpp"
#include "lacuna/autodiff/transforms.hpp"

namespace lacuna::detail {

/// One call of a function, on the tape whether or not the caller is tracking. It is given aliases of its arguments, so
/// that their uses in this call are told apart from any other use of the same values.
class Evaluation {
 public:
  /// `caller` is the transform that errors name.
  Evaluation(std::string_view caller, const VarsFunction& function, const std::vector<Var>& arguments);

  /// The function's value, as the caller should get it.
  Var value() const;

  /// The cotangent that gives a gradient. Throws unless the value has one element.
  Var unit_cotangent() const;

  /// For each argument, the gradient of the sum of the value times `cotangent`.
  std::vector<Var> pull(const Var& cotangent) const;

  /// The value's rate of change, when each argument changes at the rate of its tangent.
  Var push(const std::vector<Var>& tangents) const;

  /// For each argument, the value's axes and then its own.
  std::vector<Var> jacobians() const;

  /// Throws unless there is one of `directions` for each argument, with its dtype and shape.
  void require_directions(std::string_view role, const std::vector<Var>& directions) const;

 private:
  /// The transpose of `pull`, from its derivative at that cotangent.
  Var transposed_at(const Var& cotangent, std::span<const Var> tangents) const;
  /// Nothing if that needs a user's gradient rule.
  std::optional<Trace> trace_push(std::span<const Var> examples, const ListFunction& tangents_from) const;
  std::optional<std::vector<Var>> jacobians_by_columns(std::int64_t columns) const;
  std::vector<Var> jacobians_by_rows() const;

  void require_like(std::string_view role, const Var& given, const Var& model) const;
  /// `pull_back`, with results that are tracked only if something of the caller's is.
  VarList pull_for_caller(std::span<const Var> outputs, std::span<const Var> seeds, std::span<const Var> targets) const;

  std::string_view caller_;
  std::vector<Var> arguments_;
  Var value_;
  bool has_tracked_sources_;
};

/// `function` as a function of a list of one.
inline VarsFunction on_list(const VarFunction& function) {
  return [&function](const std::vector<Var>& arguments) { return function(arguments[0]); };
}

}  // namespace lacuna::detail
