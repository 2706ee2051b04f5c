#include "autodiff/src/ops/updates/updates.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/nn/optimizers.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

using detail::without_subnormals;

// Checkpoints hold these cells by name, so a role is never renamed.
State cell_for(const Parameter& parameter, std::string_view role, const Tensor& initial) {
  return {fmt::format("{}/{}", parameter.name(), role), initial};
}

State moment_of(const Parameter& parameter, std::string_view role, double initial = 0) {
  return cell_for(parameter, role, Tensor::full(parameter.shape(), initial, parameter.dtype()));
}

std::optional<State> moment_if(bool wanted, const Parameter& parameter, std::string_view role) {
  return wanted ? std::optional(moment_of(parameter, role)) : std::nullopt;
}

std::vector<State> present(std::initializer_list<std::optional<State>> cells) {
  std::vector<State> list;
  for (const std::optional<State>& cell : cells) {
    if (cell) list.push_back(*cell);
  }
  return list;
}

Var with_decay(const Var& gradient, const Parameter& parameter, double weight_decay) {
  return weight_decay == 0 ? gradient : gradient + weight_decay * parameter;
}

// Keeps a share of a moment, adds to it, and gives its new value.
Var accumulate(State& moment, double kept, const Var& added) {
  moment.assign(without_subnormals(kept * moment + added));
  return moment;
}

void descend(Parameter& parameter, const Var& rate, const Var& direction) {
  parameter.assign(without_subnormals(parameter - cast(rate, parameter.dtype()) * direction));
}

Optimizer::Rule sgd_rule(const SgdOptions& options, Parameter parameter, double weight_decay) {
  detail::require_fraction("Sgd: momentum", options.momentum);
  if (options.nesterov && options.momentum == 0) detail::fail("Sgd: nesterov needs a momentum above 0");
  std::optional<State> velocity = moment_if(options.momentum != 0, parameter, "velocity");
  return {present({velocity}), [=](const Var& gradient, const Var& rate) mutable {
            const Var slope = with_decay(gradient, parameter, weight_decay);
            const Var heading = velocity ? accumulate(*velocity, options.momentum, slope) : slope;
            descend(parameter, rate, options.nesterov ? slope + options.momentum * heading : heading);
          }};
}

Optimizer::Rule adam_rule(const detail::AdamSettings& settings, Parameter parameter) {
  detail::require_fraction("Adam: beta1", settings.beta1);
  detail::require_fraction("Adam: beta2", settings.beta2);
  detail::require_positive("Adam: epsilon", settings.epsilon);
  State first = moment_of(parameter, "first_moment");
  State second = moment_of(parameter, "second_moment");
  // A count of its own keeps the bias correction right for a parameter that is thawed late.
  State steps = cell_for(parameter, "steps", Tensor::zeros({}, DType::i64));
  return {{first, second, steps}, [=, list = to_var(settings)](const Var& gradient, const Var& rate) mutable {
            const auto next = detail::adam_update({parameter, first, second, steps}, gradient, rate, list);
            parameter.assign(next.weights);
            first.assign(next.first_moment);
            second.assign(next.second_moment);
            steps.assign(next.steps);
          }};
}

Optimizer::Rule rms_prop_rule(const RmsPropOptions& options, Parameter parameter, double weight_decay) {
  detail::require_fraction("RmsProp: alpha", options.alpha);
  detail::require_fraction("RmsProp: momentum", options.momentum);
  detail::require_positive("RmsProp: epsilon", options.epsilon);
  State second = moment_of(parameter, "second_moment");
  std::optional<State> first = moment_if(options.centered, parameter, "first_moment");
  std::optional<State> velocity = moment_if(options.momentum != 0, parameter, "velocity");
  return {present({first, second, velocity}), [=, alpha = options.alpha](const Var& gradient, const Var& rate) mutable {
            const Var slope = with_decay(gradient, parameter, weight_decay);
            Var spread = accumulate(second, alpha, (1 - alpha) * square(slope));
            // Rounding can take the variance of a steady gradient below zero.
            if (first) spread = relu(spread - square(accumulate(*first, alpha, (1 - alpha) * slope)));
            const Var scaled = slope / (sqrt(spread) + options.epsilon);
            descend(parameter, rate, velocity ? accumulate(*velocity, options.momentum, scaled) : scaled);
          }};
}

Optimizer::Rule ada_grad_rule(const AdaGradOptions& options, Parameter parameter, double weight_decay) {
  detail::require_not_negative("AdaGrad: initial_sum", options.initial_sum);
  detail::require_positive("AdaGrad: epsilon", options.epsilon);
  State squares = moment_of(parameter, "squares", options.initial_sum);
  return {{squares}, [=](const Var& gradient, const Var& rate) mutable {
            const Var slope = with_decay(gradient, parameter, weight_decay);
            descend(parameter, rate, slope / (sqrt(accumulate(squares, 1, square(slope))) + options.epsilon));
          }};
}

}  // namespace

Sgd::Sgd(const ParameterGroups& parameters, const SgdOptions& options)
    : Optimizer(parameters, {options.learning_rate, options.weight_decay, options.schedule, options.clip},
                std::bind_front(sgd_rule, options)) {}

Adam::Adam(const ParameterGroups& parameters, const AdamOptions& options, Decay decay)
    : Optimizer(parameters,
                {options.learning_rate, options.weight_decay.value_or(decay == Decay::coupled ? 0 : 0.01),
                 options.schedule, options.clip},
                [&](Parameter parameter, double weight_decay) {
                  detail::AdamSettings settings{options.beta1, options.beta2, options.epsilon};
                  (decay == Decay::coupled ? settings.coupled_decay : settings.decoupled_decay) = weight_decay;
                  return adam_rule(settings, std::move(parameter));
                }) {}

RmsProp::RmsProp(const ParameterGroups& parameters, const RmsPropOptions& options)
    : Optimizer(parameters, {options.learning_rate, options.weight_decay, options.schedule, options.clip},
                std::bind_front(rms_prop_rule, options)) {}

AdaGrad::AdaGrad(const ParameterGroups& parameters, const AdaGradOptions& options)
    : Optimizer(parameters, {options.learning_rate, options.weight_decay, options.schedule, options.clip},
                std::bind_front(ada_grad_rule, options)) {}

}  // namespace lacuna::nn
