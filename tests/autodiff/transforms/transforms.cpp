#include "lacuna/autodiff/transforms.hpp"

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/custom.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/neural/values.hpp"

namespace lacuna::test {
namespace {

using Vars = std::vector<Var>;

Var cubes(const Var& x) { return x * x * x; }
Var sum_of_cubes(const Var& x) { return sum(cubes(x)); }
Var product(const Vars& x) { return x[0] * x[1]; }
Var number(double value) { return reals({value}, {}); }

TEST_CASE("the transforms give the derivatives of a polynomial") {
  const Var x = reals({1, 2});
  const auto [value, gradient] = value_and_grad(sum_of_cubes, x);
  CHECK(value.item() == 9);
  CHECK(error_of(gradient, {3, 12}) == 0);
  CHECK(error_of(vjp(cubes, x, reals({1, -1})).derivative, {3, -12}) == 0);
  CHECK(jvp(sum_of_cubes, x, reals({1, -1})).derivative.item() == -9);
  CHECK(difference(hessian(sum_of_cubes, x), reals({6, 0, 0, 12}, {2, 2})) == 0);
  CHECK(error_of(hvp(sum_of_cubes, x, reals({1, -1})), {6, -12}) == 0);
}

TEST_CASE("a Jacobian has the axes of the result and then those of the argument") {
  const Var matrix = wave({3, 2}, 1);
  CHECK(difference(jacobian([&](const Var& x) { return matmul(matrix, x); }, reals({1, 2})), matrix) == 0);
  CHECK(difference(jacobian(cubes, number(2)), number(12)) == 0);
  CHECK(jacobian([](const Var& x) { return x(Slice{0, 0}); }, matrix).shape() == Shape{0, 2, 3, 2});
}

TEST_CASE("arguments are told apart, even if they are the same value") {
  const Var x = track(number(3));
  const auto both = value_and_grad(product, {x, x});
  CHECK(error_of(stack(both.derivative), {3, 3}) == 0);
  CHECK(value_and_grad([&](const Var& y) { return x * y; }, x).derivative.item() == 3);
  CHECK(jvp(product, {x, number(5)}, {number(1), number(10)}).derivative.item() == 35);
  CHECK(error_of(stack(hvp(product, {x, x}, {number(1), number(10)})), {10, 1}) == 0);
}

TEST_CASE("an argument that the function ignores has derivatives of zero") {
  const auto constant = [](const Var&) { return number(1); };
  const Var x = reals({1, 2});
  CHECK(error_of(value_and_grad(constant, x).derivative, {0, 0}) == 0);
  CHECK(jvp(constant, x, x).derivative.item() == 0);
  CHECK(error_of(hessian([](const Var& y) { return sum(y); }, x), {0, 0, 0, 0}) == 0);
}

TEST_CASE("transforms nest without confusing their variables, inside NoGrad too") {
  const NoGrad no_grad;
  const auto outer = [](const Var& x) {
    return x * jvp([&](const Var& y) { return x + y; }, number(1), number(1)).derivative;
  };
  CHECK(value_and_grad(outer, number(1)).derivative.item() == 1);
  const auto captures = [](const Var& x) {
    return value_and_grad([&](const Var& y) { return x * x * y; }, number(1)).derivative;
  };
  CHECK(value_and_grad(captures, number(3)).derivative.item() == 6);
  CHECK(jacobian([](const Var& x) { return hessian(cubes, x); }, number(2)).item() == 6);
}

TEST_CASE("a zero cotangent takes no shortcut") {
  const auto f = [](const Var& x) { return square(tanh(x)); };
  const auto slope = [&](const Var& x) { return jvp(f, x, number(1)).derivative; };
  CHECK(hessian(f, number(0)).item() == 2);
  CHECK(jvp(slope, number(0), number(1)).derivative.item() == 2);
}

TEST_CASE("a result is tracked only if something that it came from is") {
  const auto plain = value_and_grad(cubes, number(2));
  CHECK_FALSE(plain.value.is_tracked());
  CHECK_FALSE(plain.derivative.is_tracked());
  CHECK_FALSE(jvp(cubes, number(2), number(1)).derivative.is_tracked());
  CHECK_FALSE(hessian(cubes, number(2)).is_tracked());

  const Parameter weight("weight", number(3).value());
  const Var penalty = value_and_grad([&](const Var& x) { return square(weight * x); }, number(2)).derivative;
  CHECK(backward(penalty)[weight].item() == 24);
  const Var seed = track(number(1));
  CHECK(grad(vjp(cubes, number(2), seed).derivative, seed).item() == 12);
  CHECK(grad(jvp(cubes, number(2), seed).derivative, seed).item() == 12);

  const NoGrad no_grad;
  CHECK_FALSE(value_and_grad(cubes, seed).derivative.is_tracked());
}

TEST_CASE("the transforms name what is wrong with their arguments") {
  const Var x = reals({1, 2});
  CHECK_FAILS("value_and_grad: the function must give one element", value_and_grad(cubes, x));
  CHECK_FAILS("hessian: the function must give one element", hessian(cubes, x));
  CHECK_FAILS("vjp: the cotangent must be f64[2], not f64[]", vjp(cubes, x, number(1)));
  CHECK_FAILS("jvp: there are 2 arguments and 1 tangents", jvp(product, {x, x}, Vars{x}));
  CHECK_FAILS("hvp: the direction must be f64[2]", hvp(sum_of_cubes, x, number(1)));
  CHECK_FAILS("jacobian: only f32 and f64 have derivatives", jacobian(cubes, counting({2})));
  CHECK_FAILS("must give f32 or f64", jacobian([](const Var& y) { return less(y, 0); }, x));
}

TEST_CASE("check_gradients passes fused ops to the third order, with labels and hidden NaN among the inputs") {
  const auto loss = [](const Vars& x) { return softmax_cross_entropy(layer_norm(mask_nan(x[0])), x[1]).zero_filled(); };
  CHECK_NOTHROW(check_gradients(loss, {reals({1, not_a_number, 3, -2}, {1, 4}), counting({1})}, {.order = 3}));
  const auto sequence = [](const Vars& x) { return gru(attention(x[0], x[0], x[0]), {x[1], x[2]}).outputs; };
  CHECK_NOTHROW(check_gradients(sequence, {wave({1, 2, 2}, 1), wave({3, 2}, 2), wave({3, 1}, 3)}, {.order = 3}));
}

TEST_CASE("check_gradients finds the element and the order at which a rule is wrong") {
  const auto squared = [](const Vars& x) { return square(x[0]); };
  const CustomFunction wrong_below_zero = custom_gradient(
      "square", squared, [](const GradientCall& call) { return Vars{call.upstream * 2 * abs(call.inputs[0])}; });
  CHECK_FAILS("at element [1, 0] of input 0, the derivative of order 1",
              check_gradients(wrong_below_zero, reals({1, 2, -3, 4}, {2, 2})));

  const CustomFunction right_once = custom_gradient(
      "square", squared, [](const GradientCall& call) { return Vars{call.upstream * 2 * detach(call.inputs[0])}; });
  CHECK_NOTHROW(check_gradients(right_once, number(3)));
  CHECK_FAILS("the derivative of order 2 is 0", check_gradients(right_once, number(3), {.order = 2}));

  CHECK_FAILS("central differences give", check_gradients([](const Var& x) { return sqrt(x); }, number(-1)));
  CHECK_FAILS("cast it to f64", check_gradients(cubes, counting({2}, DType::f32)));
  CHECK_FAILS("nothing to check", check_gradients(cubes, counting({2})));
}

}  // namespace
}  // namespace lacuna::test
