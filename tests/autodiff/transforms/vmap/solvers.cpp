#include <lacuna/lacuna.hpp>

#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {
namespace {

doctest::Approx nearly(double value, double tolerance) { return doctest::Approx(value).epsilon(tolerance).scale(0); }

TEST_CASE("a root has derivatives of every order") {
  const Var a = track(reals({8}, {}));
  Var derivative = find_root([&](const Var& x) { return x * x * x - a; }, reals({1}, {}));
  double expected = 2;
  for (int order = 0; order < 4; ++order) {
    CHECK(derivative.item() == nearly(expected, 1e-13));
    derivative = grad(derivative, a, {.differentiable = true});
    expected *= (1.0 / 3 - order) / 8;
  }
}

TEST_CASE("a root is found from afar, at zero, in mixed units and for each row") {
  CHECK(std::abs(find_root([](const Var& x) { return atan(x); }, reals({30})).item()) < 1e-15);
  CHECK(find_root([](const Var& x) { return log(x); }, reals({50})).item() == nearly(1, 1e-14));
  const Var mixed = find_root(
      [](const Var& x) {
        return stack({1e12 * (square(x(0)) - 4e-18), 1e-9 * (x(1) - 1e18 * x(0))});
      },
      reals({1, 1}));
  CHECK(mixed(0).item() == nearly(2e-9, 1e-12));
  CHECK(mixed(1).item() == nearly(2e9, 1e-12));
  auto roots = compile([](const Var& a) {
    return vmap([](const Var& square_of) {
      return find_root([&](const Var& x) { return square(x) - square_of; }, ones({}));
    })(a);
  });
  CHECK(max(abs(roots(cast(reals({1, 9, 1e6}), DType::f32)) - cast(reals({1, 3, 1e3}), DType::f32))).item() < 1e-4);
}

TEST_CASE("where there is no root, the error says how far the search got") {
  CHECK_FAILS("the equations are still off by 1.0", find_root([](const Var& x) { return square(x) + 1; }, reals({0})));
  CHECK_FAILS("no root was found", find_root([](const Var& x) { return square(x) + 1e-3; }, reals({3})));
  CHECK_FAILS("after 5 steps", find_root([](const Var& x) { return exp(x); }, reals({0}), {.max_steps = 5}));
  CHECK_FAILS("one equation for each unknown", find_root([](const Var& x) { return sum(x); }, reals({0, 1})));
}

TEST_CASE("a root is found under NoGrad, and so within the other solvers") {
  const auto root_of = [](const Var& a) { return find_root([&](const Var& x) { return x * x - a; }, ones_like(a)); };
  const auto misses = [&](const Var& p) { return root_of(p) - 3; };
  CHECK(levenberg_marquardt(misses, reals({4})).parameters.item() == nearly(9, 1e-8));
  const Var path = odeint([&](const Var& y, const Var& /*t*/) { return root_of(y); }, reals({1}, {}), reals({0, 2}));
  CHECK(path(1).item() == nearly(4, 1e-7));
  const Var tracked = track(reals({9}));
  const NoGrad constant;
  CHECK(root_of(tracked).item() == nearly(3, 1e-14));
  CHECK_FALSE(root_of(tracked).is_tracked());
}

TEST_CASE("a step that is small beside a large unknown does not end the search") {
  for (const auto& [dtype, start] : {std::pair{DType::f64, 1.7e9}, std::pair{DType::f32, 5000.0}}) {
    const Var epoch = cast(reals({start}), dtype);
    const Var doubled = find_root([&](const Var& t) { return exp(t - epoch) - 2; }, epoch + 10);
    CHECK((doubled - epoch).item() == nearly(std::log(2), 2e-3));
    CHECK_FAILS("no root was found", find_root([&](const Var& t) { return square(t - epoch) + 1; }, epoch + 100));
  }
}

TEST_CASE("a search that is stuck has found a root only if rounding is the cause") {
  CHECK_FAILS("no root was found", find_root([](const Var& x) { return abs(x - 0.3) + 1e-3; }, 10.7 * ones({})));
  CHECK_FAILS("no root was found", find_root([](const Var& x) { return sqrt(x) + 1; }, reals({0.7})));
  CHECK(find_root([](const Var& x) { return (x + 100) - 100.3 + 1e-6; }, ones({})).item() == nearly(0.3, 1e-4));
  CHECK(std::abs(find_root([](const Var& x) { return exp(x) - 1 - 1e-20; }, reals({0.5})).item()) < 1e-15);
}

TEST_CASE("a multiple root is found, at zero too, and so is one at the edge of the domain") {
  CHECK(find_root([](const Var& x) { return square(x * x - 2); }, reals({3})).item() == nearly(std::sqrt(2), 1e-14));
  CHECK(find_root([](const Var& x) { return pow(x * x - 2, 3); }, reals({3})).item() == nearly(std::sqrt(2), 1e-14));
  CHECK(find_root([](const Var& x) { return x * x * x; }, reals({1})).item() == 0);
  const auto powell = [](const Var& x) {
    return stack({x(0) + 10 * x(1), x(2) - x(3), square(x(1) - 2 * x(2)), square(x(0) - x(3))});
  };
  CHECK(norm_max(find_root(powell, reals({3, -1, 0, 1}))).item() < 1e-15);
  const auto arc = [](const Var& x) { return sqrt(2 - x * x); };
  CHECK(arc(find_root(arc, reals({1}))).item() < 1e-7);
}

TEST_CASE("a jump that is among the times costs odeint nothing, whichever side has the time itself") {
  const Var times = cast(reals({0, 100, 101}), DType::f32);
  for (const bool is_closed : {false, true}) {
    const auto valve = [&](const Var& /*y*/, const Var& t) {
      return 100 * cast(is_closed ? t >= 100 : t > 100, t.dtype());
    };
    const Var path = odeint(valve, zeros({}), times, {.max_steps = 20});
    CHECK(path(1).item() == 0);
    CHECK(path(2).item() == nearly(100, 1e-6));
  }
}

TEST_CASE("odeint follows an oscillator both ways, with derivatives by its rate and its times") {
  const Var rate = track(reals({2}, {}));
  const Var times = track(reals({0, 1, 1, 0.5}));
  const auto swing = [&](const Var& y, const Var& /*t*/) { return rate * stack({y(1), -y(0)}); };
  const Var path = odeint(swing, reals({0, 1}), times);
  CHECK(max(abs(path(ellipsis, 0) - sin(2 * times))).item() < 1e-7);
  const Gradients gradients = backward(path(2, 0) + path(3, 0));
  CHECK(gradients[rate].item() == nearly(std::cos(2) + 0.5 * std::cos(1), 1e-6));
  CHECK(gradients[times](2).item() == nearly(2 * std::cos(2), 1e-6));
}

TEST_CASE("a state at rest still has the right derivatives") {
  const auto level = [](const Var& inflow) {
    return odeint([&](const Var& y, const Var& /*t*/) { return inflow - 3 * y; }, reals({0}, {}), reals({0, 10}))(1);
  };
  CHECK(jvp(level, reals({0}, {}), reals({1}, {})).derivative.item() == nearly(1.0 / 3, 1e-4));
}

TEST_CASE("a solution that blows up is an error that says when") {
  const auto squared = [](const Var& y, const Var& /*t*/) { return square(y); };
  CHECK_FAILS("on its way to 2.0", odeint(squared, reals({1}), reals({0, 2}), {.relative_tolerance = 1e-3}));
  CHECK_FAILS("the times must be", odeint(squared, reals({1}), indices({0, 2})));
}

TEST_CASE("Levenberg-Marquardt gives a line's parameters and covariance, without the gaps") {
  const Var x = reals({0, 1, 2, 3, 4});
  const Masked y = mask_nan(reals({1, 2, nan, 6, 7}));
  const LeastSquaresFit fit = levenberg_marquardt([&](const Var& p) { return p(0) + p(1) * x - y; }, reals({0, 0}));
  // By hand: the sum of squares about x's mean of 2 is 10, the slope 1.6, and the residuals' variance 0.4 / 2.
  CHECK(max(abs(fit.parameters - reals({0.8, 1.6}))).item() < 1e-8);
  CHECK(max(abs(fit.covariance - 0.2 * reals({0.65, -0.2, -0.2, 0.1}, {2, 2}))).item() < 1e-12);
  CHECK(fit.residual_count == 4);

  const LeastSquaresFit loose =
      levenberg_marquardt([&](const Var& p) { return p(0) + p(1) * p(2) * x - y; }, reals({1, 1, 1}));
  CHECK(listed(diagonal(loose.covariance).valid()) == List{1, 0, 0});
}

TEST_CASE("Levenberg-Marquardt does not leap onto a plateau, and lets an amplitude vanish") {
  const Var t = reals({1, 2, 3, 5, 7, 10});
  const auto rising = [&](const Var& p) { return p(0) * (1 - exp(-p(1) * t)) - 200 * (1 - exp(-0.5 * t)); };
  CHECK(levenberg_marquardt(rising, reals({1, 1})).parameters(1).item() == nearly(0.5, 1e-8));
  const auto flat = [&](const Var& p) { return p(0) * exp(-p(1) * t) + p(2) - 4; };
  CHECK(levenberg_marquardt(flat, reals({1, 1, 0})).sum_of_squares < 1e-20);
}

TEST_CASE("Levenberg-Marquardt fits exact data in f32, hides nothing, and says when it cannot") {
  const Var t = linspace(0, 2, 20);
  const auto misses = [&](const Var& p) { return p(0) * exp(-p(1) * t) - 3 * exp(-1.7 * t); };
  CHECK(levenberg_marquardt(misses, ones({2})).parameters(1).item() == nearly(1.7, 1e-5));
  CHECK_FAILS("has not converged after 1 steps", levenberg_marquardt(misses, ones({2}), {.max_steps = 1}));
  CHECK_FAILS("mask_nan", levenberg_marquardt([](const Var& p) { return p - reals({1, nan}); }, reals({0})));
  CHECK_FAILS("no parameter has any effect",
              levenberg_marquardt([&](const Var& p) { return p(0) * p(1) * t - 1; }, zeros({2})));
  const auto vanishing = [](const Var& p) { return mask_nan(sqrt(p) - reals({0.1, 0.3})); };
  CHECK(levenberg_marquardt(vanishing, reals({9})).parameters.item() == nearly(0.04, 1e-6));
}

}  // namespace
}  // namespace lacuna::test
