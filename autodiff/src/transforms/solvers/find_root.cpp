#include "autodiff/src/engine/closure.hpp"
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

Var newton(const VarFunction& equations, const Var& guess, const RootOptions& options) {
  const double epsilon = epsilon_of(guess.dtype());
  const double tolerance = checked_tolerance(options.tolerance, std::sqrt(epsilon));
  // The point, the steps so far, whether it is a root, and whether no step helps.
  using Search = std::tuple<Var, Var, Var, Var>;
  const auto step = [&](const Search& search) {
    const Var& x = std::get<0>(search);
    const Differentiated<Var> at = linearised(equations, x);
    const NewtonStep newton = newton_step(at);
    // A root at 0 has no size to measure by, so the first guess lends it one.
    const Var is_small =
        newton.is_sound &&
        all(abs(newton.move) <= tolerance * (abs(x) + tolerance * norm_max(x) + epsilon * epsilon * norm_max(guess)));
    const Var is_root = is_small || all(at.value == 0);
    const Var before = norm2(at.value * newton.weights);
    const auto is_no_better = [&](const Var& share) {
      return !is_root && share > shortest_share &&
             !(norm2(equations(x + share * newton.move) * newton.weights) < (1 - 1e-4 * share) * before);
    };
    const Var share = while_loop(
        is_no_better, [](const Var& longer) { return longer / 2; }, ones({}, x.dtype()));
    const Var is_stuck = share <= shortest_share;
    // Where rounding keeps a small unknown from settling, the largest sets the scale.
    const Var has_settled =
        is_stuck && newton.is_sound && norm_max(newton.move) <= tolerance * maximum(norm_max(x), norm_max(guess));
    return Search{where(is_stuck || all(at.value == 0), x, x + share * newton.move), std::get<1>(search) + 1,
                  is_root || has_settled, is_stuck};
  };
  const auto goes_on = [&](const Search& search) {
    return std::get<1>(search) < options.max_steps && !std::get<2>(search) && !std::get<3>(search);
  };
  const Var no = zeros({}, DType::boolean);
  const auto [x, steps, is_root, is_stuck] = while_loop(goes_on, step, Search{guess, zeros({}, DType::i64), no, no});
  return checked(x, Requirement::root_found, is_root, steps, norm_max(equations(x)));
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
