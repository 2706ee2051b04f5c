#include "autodiff/src/transforms/evaluation.hpp"

#include <algorithm>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"

namespace lacuna::detail {
namespace {

// Whether `value` depends on a parameter, or on anything that was tracked before `start` was made.
bool depends_on_outside(const Var& value, const Node& start) {
  return any_on_tape({&value, 1}, [&](const Node& node) { return node.order < start.order || !node.name.empty(); });
}

// A Graph may be run on tracked values, whatever is tracked now, so its ops must let gradients through.
bool may_be_tracked_later() { return is_tracking() && thread_context.recording != nullptr; }

// Unlike `detach`, it leaves no op in a recording.
Var off_the_tape(const Var& x) { return VarAccess::tensor(x); }

}  // namespace

Evaluation::Evaluation(std::string_view caller, const VarsFunction& function, const std::vector<Var>& arguments)
    : caller_(caller) {
  if (arguments.empty()) fail("{}: needs at least one argument", caller);
  for (const Var& argument : arguments) {
    if (!argument.has_value() || !is_floating(argument.dtype())) {
      fail("{}: only f32 and f64 have derivatives, not {}; cast it, or let the function capture it", caller,
           describe(argument));
    }
    arguments_.push_back(fresh_alias(argument));
  }
  {
    const TrackingScope tracking(true);
    value_ = function(arguments_);
  }
  if (!value_.has_value() || !is_floating(value_.dtype())) {
    fail("{}: the function must give f32 or f64, not {}", caller, describe(value_));
  }
  // If only the aliases are tracked, the results are constants. Else a loop that feeds them back would keep every tape.
  has_tracked_sources_ = is_tracking() && depends_on_outside(value_, *VarAccess::node(arguments_[0]).get());
}

Var Evaluation::value() const {
  if (has_tracked_sources_) return value_;
  return may_be_tracked_later() ? off_the_tape(value_) : detach(value_);
}

Var Evaluation::unit_cotangent() const {
  if (!value_.shape().is_fixed() || value_.size() != 1) {
    fail("{}: the function must give one element, not {}; reduce it with sum or mean", caller_, describe(value_));
  }
  return ones_like(value_);
}

VarList Evaluation::pull_for_caller(std::span<const Var> outputs, std::span<const Var> seeds,
                                    std::span<const Var> targets) const {
  const bool tracked = has_tracked_sources_ || (is_tracking() && std::ranges::any_of(seeds, &Var::is_tracked));
  VarList gradients =
      pull_back(outputs, seeds, targets, {.differentiable = tracked || may_be_tracked_later(), .keep_graph = true});
  if (!tracked) std::ranges::transform(gradients, gradients.begin(), off_the_tape);
  return gradients;
}

void Evaluation::require_like(std::string_view role, const Var& given, const Var& model) const {
  if (given.has_value() && given.dtype() == model.dtype() && shapes_agree(given.shape(), model.shape())) return;
  fail("{}: the {} must be {}, not {}", caller_, role, describe(model), describe(given));
}

void Evaluation::require_directions(std::string_view role, const std::vector<Var>& directions) const {
  if (directions.size() != arguments_.size()) {
    fail("{}: there are {} arguments and {} {}s", caller_, arguments_.size(), directions.size(), role);
  }
  for (std::size_t i = 0; i < directions.size(); ++i) require_like(role, directions[i], arguments_[i]);
}

std::vector<Var> Evaluation::pull(const Var& cotangent) const {
  require_like("cotangent", cotangent, value_);
  const VarList found = pull_for_caller({&value_, 1}, {&cotangent, 1}, arguments_);
  std::vector<Var> gradients(found.begin(), found.end());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(arguments_[i]);
  }
  return gradients;
}

// The gradients are linear in the cotangent, so differentiating them by it, at any point, transposes the Jacobian back.
Var Evaluation::push(const std::vector<Var>& tangents) const {
  require_directions("tangent", tangents);
  const Var cotangent = track(zeros_like(value_));
  const VarList gradients = pull_back({&value_, 1}, {&cotangent, 1}, arguments_, {.differentiable = true});
  const VarList rates = pull_for_caller(gradients, tangents, {&cotangent, 1});
  return rates[0].has_value() ? rates[0] : zeros_like(value_);
}

}  // namespace lacuna::detail
