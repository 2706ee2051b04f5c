#include "autodiff/src/engine/closure.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/transforms/root.hpp"
#include "autodiff/src/transforms/solvers/tolerances.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/decompositions.hpp"
#include "lacuna/autodiff/solvers.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna {
namespace detail {
namespace {

// Each step solves a dense system.
constexpr std::int64_t most_unknowns = 2000;
constexpr double shortest_share = 1e-10;

struct NewtonStep {
  Var move;
  Var weights;   // They put the equations on one scale.
  Var is_sound;  // Whether the move would reach a root of the linearised equations.
};

// By least squares, which a singular Jacobian does not stop. Rows and columns are scaled first, so that equations and
// unknowns in other units do not pass for lost rank.
NewtonStep newton_step(const Differentiated<Var>& at) {
  const auto inverse_size = [](const Var& x, int axis) {
    const Var size = norm_max(x, axis);
    return where(size > 0, 1 / size, 1);
  };
  const Var rows = inverse_size(at.derivative, 1);
  const Var by_rows = at.derivative * unsqueeze(rows, 1);
  const Var columns = inverse_size(by_rows, 0);
  const Var misses = at.value * rows;
  const Var scaled = lstsq(by_rows * columns, -misses);
  const Var left = misses + sum(by_rows * columns * scaled, 1);
  return {scaled * columns, rows, norm2(left) <= 0.01 * norm2(misses)};
}

// Whether the equations change sign within `reach` along the move. They do where only rounding keeps a step from
// helping, and do not at a kink or at the edge of their domain.
Var crosses_zero(const VarFunction& equations, const Var& x, const Var& misses, const NewtonStep& newton,
                 const Var& reach) {
  using Probe = std::pair<Var, Var>;  // A multiple of the move, and whether a shorter one crossed.
  const auto goes_on = [&](const Probe& probe) { return !probe.second && probe.first * norm_max(newton.move) < reach; };
  const auto farther = [&](const Probe& probe) {
    const Var there = equations(x + probe.first * newton.move) * newton.weights;
    return Probe{2 * probe.first, sum(there * (misses / norm_max(misses))) < 0};
  };
  return while_loop(goes_on, farther, Probe{ones({}, x.dtype()), zeros({}, DType::boolean)}).second;
}

Var newton(const VarFunction& equations, const Var& guess, const RootOptions& options) {
  const double epsilon = epsilon_of(guess.dtype());
  const double tolerance = checked_tolerance(options.tolerance, std::sqrt(epsilon));
  // The point, the steps so far, whether it is a root, and whether no step helps.
  using Search = std::tuple<Var, Var, Var, Var>;
  const auto step = [&](const Search& search) {
    const Var& x = std::get<0>(search);
    const Differentiated<Var> at = linearised(equations, x);
    const NewtonStep newton = newton_step(at);
    const Var misses = at.value * newton.weights;
    const auto share_left = [&](const Var& share) {
      return norm2(equations(x + share * newton.move) * newton.weights) / norm2(misses);
    };
    // A root at 0 has no size to measure by, so the first guess lends it one.
    const Var sizes = abs(x) + tolerance * norm_max(x) + epsilon * epsilon * norm_max(guess);
    const Var length = norm_max(where(newton.move == 0, 0, newton.move / sizes));
    // A move that is small beside x can be long for the equations, as when x is a date. So the next move, which the
    // equations' fall foretells, must be far smaller still.
    const Var whole = ones({}, x.dtype());
    const Var left = share_left(whole);
    const Var is_small = length <= tolerance && (length * left <= tolerance * tolerance || length <= 2 * epsilon);
    const Var is_root = (newton.is_sound && is_small) || all(at.value == 0);

    using Trial = std::pair<Var, Var>;  // A share of the move, and the share of the misses that it leaves.
    const auto is_no_better = [&](const Trial& trial) {
      return !is_root && trial.first > shortest_share && !(trial.second < 1 - 1e-4 * trial.first);
    };
    const auto halved = [&](const Trial& trial) { return Trial{trial.first / 2, share_left(trial.first / 2)}; };
    const Var share = while_loop(is_no_better, halved, Trial{whole, left}).first;
    const Var is_stuck = share <= shortest_share;
    // Where rounding keeps a small unknown from settling, the largest sets the scale.
    const Var reach = where(is_stuck && newton.is_sound, 4 * tolerance * maximum(norm_max(x), norm_max(guess)), 0);
    // A last move must not leave the equations' domain.
    const Var stays = is_stuck || (is_root && !is_finite(left));
    return Search{where(stays, x, x + share * newton.move), std::get<1>(search) + 1,
                  is_root || crosses_zero(equations, x, misses, newton, reach), is_stuck};
  };
  const auto goes_on = [&](const Search& search) {
    return std::get<1>(search) < options.max_steps && !std::get<2>(search) && !std::get<3>(search);
  };
  const Var no = zeros({}, DType::boolean);
  const auto [x, steps, is_root, is_stuck] = while_loop(goes_on, step, Search{guess, zeros({}, DType::i64), no, no});
  // Towards a multiple root at 0 each move is a fixed share of x, and so never small beside it.
  const Var rounded = where(!is_root && abs(x) <= tolerance * norm_max(guess), 0, x);
  return checked(rounded, Requirement::root_found, is_root || all(equations(rounded) == 0), steps,
                 norm_max(equations(x)));
}

}  // namespace
}  // namespace detail

Var find_root(const VarFunction& f, const Var& guess, const RootOptions& options) {
  using namespace detail;
  const Var start = detach(flatten(guess));
  const Trace trace("find_root", {&start, 1}, [&](std::span<const Var> x) {
    require_steps(options.max_steps);
    if (!guess.shape().is_fixed() || guess.size() > most_unknowns) {
      fail("takes a fixed number of unknowns, up to {}, not {}; for independent equations, use vmap", most_unknowns,
           describe(guess));
    }
    // Newton's steps need f's derivatives, even where the caller wants none.
    const TrackingScope tracking(true);
    const Var misses = f(reshape(x[0], guess.shape()));
    if (misses.dtype() != guess.dtype() || !misses.shape().is_fixed() || misses.size() != guess.size()) {
      fail("the function gives {} for {}, and must give one equation for each unknown", describe(misses),
           describe(guess));
    }
    return VarList{flatten(misses)};
  });
  return with_context("find_root", [&] {
    if (!trace.assigned().empty())
      fail("the function assigns \"{}\", and so is not the same from step to step", trace.assigned()[0].name());
    const VarFunction equations = [&](const Var& x) { return trace({&x, 1})[0]; };
    const Var x = [&] {
      const NoGrad constant;
      return newton(equations, start, options);
    }();
    return reshape(as_root(x, equations), guess.shape());
  });
}

}  // namespace lacuna
