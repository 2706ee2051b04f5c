#include <algorithm>
#include <unordered_set>

#include "autodiff/src/engine/transaction.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/optimizers/part.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

// PyTorch's guard against a norm of zero.
constexpr double norm_epsilon = 1e-6;

Tensor rate_tensor(double rate) {
  detail::require_not_negative("optimizer: learning_rate", rate);
  return Tensor::full({}, rate, DType::f64);
}

void clip_all(std::span<detail::Part> parts, const Clipping& limits) {
  // The norm of finite entries may not be finite. A power of two makes room for it, and changes no digit.
  constexpr double shrink = 0x1p-20;
  std::vector<Var> norms;
  for (detail::Part& part : parts) {
    Var& gradient = part.gradient;
    if (limits.value) gradient = clip(gradient, -*limits.value, *limits.value);
    if (!limits.norm) continue;
    gradient *= shrink;
    norms.push_back(cast(norm2(gradient), DType::f64));
  }
  if (norms.empty()) return;
  const Var scale = minimum(*limits.norm / (norm2(stack(norms)) + norm_epsilon * shrink), 1 / shrink);
  for (detail::Part& part : parts) part.gradient *= cast(scale, part.gradient.dtype());
}

detail::PartUpdate whole_update(const std::function<Optimizer::Update(Optimizer::Slot&)>& rule, Optimizer::Slot& slot) {
  Optimizer::Update update = rule ? rule(slot) : Optimizer::Update();
  if (!update) detail::fail("optimizer: the rule gives no update for {:?}", slot.parameter().name());
  return {[update = std::move(update), parameter = slot.parameter()](const detail::Part& part, const Var& rate) {
    update(part.gradient, rate);
    if (part.checks) require_finite(Var(parameter));
  }};
}

}  // namespace

State Optimizer::Slot::cell(std::string_view role, const Tensor& initial) {
  const std::string name = fmt::format("{}/{}", parameter_.name(), role);
  if (std::ranges::count(cells_, name, &State::name) > 0) detail::fail("optimizer: two cells are called {:?}", name);
  return cells_.emplace_back(name, initial);
}

State Optimizer::Slot::moment(std::string_view role, double initial) {
  return cell(role, Tensor::full(parameter_.shape(), initial, parameter_.dtype()));
}

Optimizer::Optimizer(const ParameterGroups& parameters, OptimizerOptions options,
                     const std::function<Update(Slot&)>& rule)
    : Optimizer([&](Slot& slot) { return whole_update(rule, slot); }, parameters, std::move(options)) {
  if (std::ranges::any_of(members_, &Member::lazy))
    detail::fail("optimizer: a rule of your own cannot be lazy, since it gets whole gradients");
}

Optimizer::Optimizer(const std::function<detail::PartUpdate(Slot&)>& rule, const ParameterGroups& parameters,
                     OptimizerOptions options)
    : schedule_(std::move(options.schedule)),
      clip_(options.clip),
      learning_rate_("learning_rate", rate_tensor(options.learning_rate)),
      steps_("steps", Tensor::zeros({}, DType::i64)) {
  if (clip_.value) detail::require_positive("optimizer: clip.value", *clip_.value);
  if (clip_.norm) detail::require_positive("optimizer: clip.norm", *clip_.norm);
  std::unordered_set<const detail::Cell*> seen;
  for (const ParameterGroup& group : parameters.groups_) {
    const double weight_decay = group.weight_decay.value_or(options.weight_decay);
    detail::require_not_negative("optimizer: weight_decay", weight_decay);
    detail::require_not_negative("optimizer: rate_scale", group.rate_scale);
    for (const Parameter& parameter : group.parameters) {
      if (!seen.insert(detail::CellAccess::cell(parameter).get()).second) {
        detail::fail("optimizer: \"{}\" is listed twice, and would be updated twice", parameter.name());
      }
      if (group.lazy && parameter.shape().rank() == 0)
        detail::fail("optimizer: {:?} is a scalar, which has no rows to be lazy about", parameter.name());
      Slot slot(parameter, weight_decay);
      detail::PartUpdate update = rule(slot);
      members_.push_back({std::move(slot), group.rate_scale, group.lazy, std::move(update)});
    }
  }
  if (members_.empty()) detail::fail("optimizer: there are no parameters; build the model before its optimizer");
}

void Optimizer::step(const Gradients& gradients) { take_step(gradients, false); }

void Optimizer::take_step(const Gradients& gradients, bool checks) {
  using Rows = detail::Part::Rows;
  const NoGrad untracked;
  detail::SmallVector<const Member*, 16> moving;
  detail::SmallVector<detail::Part, 16> parts;
  for (const Member& member : members_) {
    const Parameter& parameter = member.slot.parameter_;
    if (parameter.is_frozen() || !gradients.contains(parameter)) continue;
    moving.push_back(&member);
    const Rows rows = member.update.rests_at_zero ? Rows::listed : member.lazy ? Rows::nonzero : Rows::all;
    parts.emplace_back(gradients, parameter, rows).checks = checks;
  }
  if (clip_.value || clip_.norm) clip_all(parts, clip_);

  const Var rate = scheduled_rate();
  detail::Transaction transaction;
  for (int i = 0; i < parts.size(); ++i) {
    moving[i]->update.run(parts[i], moving[i]->rate_scale == 1 ? rate : rate * moving[i]->rate_scale);
  }
  steps_.assign(steps_ + 1);
  transaction.commit();
}

Var Optimizer::scheduled_rate() const {
  if (!schedule_) return learning_rate_;
  const Var factor = schedule_(cast(steps_, DType::f64));
  if (factor.rank() != 0 || factor.dtype() != DType::f64) {
    detail::fail("optimizer: a schedule must give an f64 scalar, not {}{}", factor.dtype(), factor.shape());
  }
  return learning_rate_ * factor;
}

double Optimizer::learning_rate() const { return learning_rate_.value().item(); }

void Optimizer::set_learning_rate(double rate) { learning_rate_.assign(rate_tensor(rate)); }

double Optimizer::scheduled_learning_rate() const { return scheduled_rate().item(); }

std::int64_t Optimizer::steps() const { return steps_.value().item<std::int64_t>(); }

std::vector<Parameter> Optimizer::parameters() const {
  std::vector<Parameter> all;
  all.reserve(members_.size());
  for (const Member& member : members_) all.push_back(member.slot.parameter_);
  return all;
}

std::vector<State> Optimizer::cells() const {
  std::vector<State> all{learning_rate_, steps_};
  for (const Member& member : members_) all.insert(all.end(), member.slot.cells_.begin(), member.slot.cells_.end());
  return all;
}

}  // namespace lacuna::nn
