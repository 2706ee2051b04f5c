#include "lacuna/nn/schedules.hpp"

#include <numbers>

#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {

Schedule step_decay(std::int64_t period, double factor) {
  detail::require_positive("step_decay: period", period);
  detail::require_positive("step_decay: factor", factor);
  return [=](const Var& steps) { return pow(factor, floor_div(steps, period)); };
}

Schedule cosine_decay(std::int64_t length, double last) {
  detail::require_positive("cosine_decay: length", length);
  detail::require_not_negative("cosine_decay: last", last);
  return [=](const Var& steps) {
    const Var angle = minimum(steps, length) * (std::numbers::pi / length);
    return last + (1 - last) / 2 * (1 + cos(angle));
  };
}

Schedule warm_up(std::int64_t length, Schedule then) {
  detail::require_not_negative("warm_up: length", length);
  return [length, then = std::move(then)](const Var& steps) {
    const Var warming = less(steps, length);
    const Var ramp = (steps + 1) / length;
    return then ? where(warming, ramp, then(maximum(steps - length, 0))) : where(warming, ramp, 1);
  };
}

}  // namespace lacuna::nn
