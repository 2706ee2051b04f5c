#include <map>

#include "autodiff/src/ops/updates/updates.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/optimizers/part.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

using detail::without_subnormals;
using Slot = Optimizer::Slot;
using detail::Part;
using detail::PartUpdate;

std::optional<State> moment_if(bool wanted, Slot& slot, std::string_view role) {
  return wanted ? std::optional(slot.moment(role)) : std::nullopt;
}

Var with_decay(const Part& part, const Slot& slot) {
  return slot.weight_decay() == 0 ? part.gradient : part.gradient + slot.weight_decay() * part.read(slot.parameter());
}

// Keeps a share of a moment, adds to it, and gives its new value.
Var accumulate(const Part& part, State& moment, double kept, const Var& added) {
  Var next = without_subnormals(kept * part.read(moment) + added);
  part.write(moment, next);
  return next;
}

void descend(const Part& part, const Parameter& parameter, const Var& rate, const Var& direction) {
  part.write_weights(parameter, without_subnormals(part.read(parameter) - cast(rate, parameter.dtype()) * direction));
}

// Checkpoints hold the cells of these rules by name, so a role is never renamed.

PartUpdate sgd_rule(const SgdOptions& options, Slot& slot) {
  detail::require_fraction("Sgd: momentum", options.momentum);
  if (options.nesterov && options.momentum == 0) detail::fail("Sgd: nesterov needs a momentum above 0");
  std::optional<State> velocity = moment_if(options.momentum != 0, slot, "velocity");
  return {[=](const Part& part, const Var& rate) mutable {
            const Var slope = with_decay(part, slot);
            const Var heading = velocity ? accumulate(part, *velocity, options.momentum, slope) : slope;
            descend(part, slot.parameter(), rate, options.nesterov ? slope + options.momentum * heading : heading);
          },
          !velocity && slot.weight_decay() == 0};
}

PartUpdate adam_rule(const detail::AdamSettings& settings, const Var& list, Slot& slot) {
  detail::require_fraction("Adam: beta1", settings.beta1);
  detail::require_fraction("Adam: beta2", settings.beta2);
  detail::require_positive("Adam: epsilon", settings.epsilon);
  const Parameter parameter = slot.parameter();
  State first = slot.moment("first_moment");
  State second = slot.moment("second_moment");
  // A count of its own keeps the bias correction right for a parameter that is thawed late.
  State steps = slot.cell("steps", Tensor::zeros({}, DType::i64));
  return {[=](const Part& part, const Var& rate) mutable {
    const auto next = detail::adam_update({part.read(parameter), part.read(first), part.read(second), steps},
                                          part.gradient, rate, list);
    part.write_weights(parameter, next.weights);
    part.write(first, next.first_moment);
    part.write(second, next.second_moment);
    steps.assign(next.steps);
  }};
}

PartUpdate rms_prop_rule(const RmsPropOptions& options, Slot& slot) {
  detail::require_fraction("RmsProp: alpha", options.alpha);
  detail::require_fraction("RmsProp: momentum", options.momentum);
  detail::require_positive("RmsProp: epsilon", options.epsilon);
  std::optional<State> first = moment_if(options.centered, slot, "first_moment");
  State second = slot.moment("second_moment");
  std::optional<State> velocity = moment_if(options.momentum != 0, slot, "velocity");
  return {[=, alpha = options.alpha](const Part& part, const Var& rate) mutable {
    const Var slope = detail::squarable(with_decay(part, slot));
    Var spread = accumulate(part, second, alpha, (1 - alpha) * square(slope));
    // Rounding can take the variance of a steady gradient below zero.
    if (first) spread = relu(spread - square(accumulate(part, *first, alpha, (1 - alpha) * slope)));
    const Var scaled = slope / (sqrt(spread) + options.epsilon);
    descend(part, slot.parameter(), rate, velocity ? accumulate(part, *velocity, options.momentum, scaled) : scaled);
  }};
}

PartUpdate ada_grad_rule(const AdaGradOptions& options, Slot& slot) {
  detail::require_not_negative("AdaGrad: initial_sum", options.initial_sum);
  detail::require_positive("AdaGrad: epsilon", options.epsilon);
  State squares = slot.moment("squares", options.initial_sum);
  return {[=](const Part& part, const Var& rate) mutable {
            const Var slope = detail::squarable(with_decay(part, slot));
            // Finite squares can still add up to infinity.
            const double most = 2 * std::pow(detail::largest_squarable(slope.dtype()), 2);
            const Var sums = without_subnormals(minimum(part.read(squares) + square(slope), most));
            part.write(squares, sums);
            descend(part, slot.parameter(), rate, slope / (sqrt(sums) + options.epsilon));
          },
          slot.weight_decay() == 0};
}

template <class Options> OptimizerOptions common_part(const Options& options) {
  return {options.learning_rate, options.weight_decay, options.schedule, options.clip};
}

}  // namespace

Sgd::Sgd(const ParameterGroups& parameters, const SgdOptions& options)
    : Optimizer(std::bind_front(sgd_rule, options), parameters, common_part(options)) {}

Adam::Adam(const ParameterGroups& parameters, const AdamOptions& options, Decay decay)
    : Optimizer(
          // Parameters with one decay share one list of settings, which a plan then holds once.
          [&, lists = std::map<double, Var>()](Slot& slot) mutable {
            detail::AdamSettings settings{options.beta1, options.beta2, options.epsilon};
            (decay == Decay::coupled ? settings.coupled_decay : settings.decoupled_decay) = slot.weight_decay();
            return adam_rule(settings, lists.try_emplace(slot.weight_decay(), to_var(settings)).first->second, slot);
          },
          parameters,
          {options.learning_rate, options.weight_decay.value_or(decay == Decay::coupled ? 0 : 0.01), options.schedule,
           options.clip}) {}

RmsProp::RmsProp(const ParameterGroups& parameters, const RmsPropOptions& options)
    : Optimizer(std::bind_front(rms_prop_rule, options), parameters, common_part(options)) {}

AdaGrad::AdaGrad(const ParameterGroups& parameters, const AdaGradOptions& options)
    : Optimizer(std::bind_front(ada_grad_rule, options), parameters, common_part(options)) {}

}  // namespace lacuna::nn
