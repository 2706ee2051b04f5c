#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/transforms/solvers/tolerances.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/solvers.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna {
namespace detail {
namespace {

using Slope = std::function<Var(const Var&, const Var&)>;

// Dormand and Prince (1980), RK5(4)7M. The last stage is at the step's own result, and serves the error alone.
constexpr int stage_count = 7;
using Weights = std::array<double, stage_count>;
constexpr Weights stage_times{0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
constexpr std::array<Weights, stage_count> stage_weights{{
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
}};
constexpr Weights error_weights{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// The times between two others, without those two. Where f jumps at one of them, a step then sees only its own side.
class Interior {
 public:
  Interior(const Var& start, const Var& end) {
    const NoGrad constant;
    const Var low = minimum(start, end);
    const Var high = maximum(start, end);
    const auto margin = [&](const Var& t) {
      return minimum(epsilon_of(t.dtype()) * abs(t) + traits_of(t.dtype()).least_normal, (high - low) / 2);
    };
    first_ = low + margin(low);
    last_ = high - margin(high);
  }

  // It has the derivatives of t.
  Var nearest(const Var& t) const { return clip(detach(t), first_, last_) + (t - detach(t)); }

 private:
  Var first_;
  Var last_;
};

// A step's length and the times of its stages.
struct Stages {
  Stages(const Interior& interior, const Var& t, const Var& h)
      : length(h), times(interior.nearest(t + h * cast(Tensor::from<double>(stage_times, {stage_count}), t.dtype()))) {}

  Var length;
  Var times;
};

class Integrator {
 public:
  Integrator(const Slope& f, DType dtype, const OdeOptions& options)
      : f_(f),
        relative_(checked_tolerance(options.relative_tolerance, epsilon_of(dtype) > 1e-10 ? 1e-5 : 1e-8)),
        absolute_(checked_tolerance(options.absolute_tolerance, relative_ / 100)),
        max_steps_(options.max_steps) {
    require_steps(max_steps_);
  }

  // y at `end`, and the length of step to try next.
  std::pair<Var, Var> across(const Var& start, const Var& end, const Var& first, const Var& stride) const {
    const Var span = end - start;
    const Interior interior(start, end);
    // y, the time since the start, the length of step to try, the steps so far, and whether it has arrived.
    using Progress = std::tuple<Var, Var, Var, Var, Var>;
    const auto step = [&](const Progress& progress) {
      const auto& [y, passed, length, steps, has_arrived] = progress;
      const Var is_last = abs(span - passed) <= length;
      const Var wanted = where(is_last, span - passed, detach(sign(span) * length));
      const Var error = error_of(y, {interior, start + passed, wanted});
      const Var is_accepted = error <= 1;
      // A rejected step may have met a NaN, which must stay off the tape. So it is taken again, with length 0 if so.
      const Var taken = where(is_accepted, wanted, 0);
      const Var next = abs(detach(wanted)) * where(is_finite(error), clip(0.9 * pow(error, -0.2), 0.2, 5), 0.2);
      const Var arrives = is_last && is_accepted;
      return Progress{advance(y, {interior, start + passed, taken}).y, passed + taken,
                      where(arrives, maximum(next, detach(length)), next), steps + 1, arrives};
    };
    const auto goes_on = [&](const Progress& progress) {
      const auto& [y, passed, length, steps, has_arrived] = progress;
      return !has_arrived && steps < max_steps_ && abs(passed) + length > abs(passed);
    };
    const auto [y, passed, length, steps, has_arrived] = while_loop(
        goes_on, step, Progress{first, zeros_like(span), stride, zeros({}, DType::i64), zeros({}, DType::boolean)});
    return {checked(y, Requirement::time_reached, has_arrived, start + passed, end), length};
  }

 private:
  struct Advance {
    Var y;
    Var error;
  };

  Advance advance(const Var& y, const Stages& stages) const {
    std::vector<Var> slopes{slope(y, stages.times(0))};
    const auto combined = [&](const Weights& weights) {
      Var total = weights[0] * slopes[0];
      for (std::size_t i = 1; i < slopes.size(); ++i) {
        if (weights[i] != 0) total += weights[i] * slopes[i];
      }
      return stages.length * total;
    };
    Var reached;
    for (int stage = 1; stage < stage_count; ++stage) {
      reached = y + combined(stage_weights[stage]);
      slopes.push_back(slope(reached, stages.times(stage)));
    }
    return {reached, combined(error_weights)};
  }

  Var slope(const Var& y, const Var& t) const {
    Var found = f_(y, t);
    if (found.dtype() == y.dtype() && shapes_agree(found.shape(), y.shape())) return found;
    fail("the function gives {} for the state {}", describe(found), describe(y));
  }

  // In units of the tolerance. A state at rest makes no error however long the step, and its derivatives would be far
  // off. So a neighbouring state must be followed well too, unless it lies outside the function's domain.
  Var error_of(const Var& y, const Stages& stages) const {
    const NoGrad constant;
    const auto relative_error = [&](const Var& from) {
      const Advance trial = advance(from, stages);
      const Var error = norm_max(trial.error / (absolute_ + relative_ * maximum(abs(from), abs(trial.y))));
      return where(all(is_finite(trial.y)), error, HUGE_VAL);
    };
    const Var directions = 1 + 0.5 * sin(cast(reshape(arange(prod(shape_of(y))), shape_of(y)), y.dtype()));
    const Var neighbour = y + directions * (absolute_ + relative_ * abs(y)) / std::sqrt(relative_);
    return maximum(relative_error(y),
                   where(all(is_finite(slope(neighbour, stages.times(0)))), relative_error(neighbour), 0));
  }

  const Slope& f_;
  double relative_;
  double absolute_;
  std::int64_t max_steps_;
};

}  // namespace
}  // namespace detail

Var odeint(const std::function<Var(const Var&, const Var&)>& f, const Var& first, const Var& times,
           const OdeOptions& options) {
  return detail::with_context("odeint", [&] {
    const detail::Integrator integrator(f, first.dtype(), options);
    if (times.rank() != 1 || times.shape().dims()[0] == 0 || times.dtype() != first.dtype()) {
      detail::fail("the times must be a list of one or more {}, not {}", first.dtype(), detail::describe(times));
    }
    using Pair = std::pair<Var, Var>;
    const auto to_the_next_time = [&](const Pair& state, const Pair& ends) {
      const Pair next = integrator.across(ends.first, ends.second, state.first, state.second);
      return std::tuple{next, next.first};
    };
    // A first step that spans much of a periodic slope could see the same value at every stage.
    const Var stride = maximum(detach(max(times) - min(times)) * 1e-6, detail::traits_of(first.dtype()).least_normal);
    const auto [last, path] = scan(to_the_next_time, Pair{first, stride}, Pair{times(Slice{0, -1}), times(Slice{1})});
    return concat({unsqueeze(first, 0), path});
  });
}

}  // namespace lacuna
