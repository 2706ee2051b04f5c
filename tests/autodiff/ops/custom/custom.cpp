#include "lacuna/autodiff/custom.hpp"

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/neural/values.hpp"

namespace lacuna::test {
namespace {

using Vars = std::vector<Var>;

OpDefinition hypotenuse_definition() {
  return {
      .name = "hypotenuse",
      .result =
          [](std::span<const TensorType> inputs) {
            if (inputs.size() != 2 || inputs[0].shape != inputs[1].shape) throw Error("needs two sides of one shape");
            return inputs[0];
          },
      .kernel =
          [](std::span<const TensorView> inputs, const TensorRef& out) {
            for (std::int64_t i = 0; i < out.size(); ++i) {
              out.data<double>()[i] = std::hypot(inputs[0].data<double>()[i], inputs[1].data<double>()[i]);
            }
          },
      .gradient =
          [](const GradientCall& call) {
            const Var scale = call.upstream / call.output;
            return Vars{scale * call.inputs[0], scale * call.inputs[1]};
          },
  };
}

CustomFunction rounding_with(GradientRule rule) {
  return custom_gradient(
      "quantize", [](const Vars& x) { return round(x[0]); }, std::move(rule));
}

Vars straight_through(const GradientCall& call) { return {call.upstream}; }

TEST_CASE("a custom gradient replaces the function's own") {
  const Var x = track(reals({0.4, 1.7}));
  const Var y = rounding_with(straight_through)(x);
  CHECK(error_of(y, {0, 2}) == 0);
  CHECK(error_of(grad(sum(square(y)), x), {0, 4}) == 0);
}

TEST_CASE("a custom gradient is summed back over broadcasting, and may be absent") {
  const CustomFunction add_to_first = custom_gradient(
      "add_to_first", [](const Vars& x) { return x[0] + x[1]; },
      [](const GradientCall& call) {
        return Vars{call.upstream, Var()};
      });
  const Var a = track(reals({1}));
  const Var b = track(reals({1, 2, 3}));
  const Gradients gradients = backward(sum(add_to_first(a, b)));
  CHECK(error_of(gradients[a], {3}) == 0);
  CHECK(error_of(gradients[b], {0, 0, 0}) == 0);
}

TEST_CASE("a custom op gets contiguous inputs and has derivatives of any order") {
  const CustomFunction hypotenuse = custom_op(hypotenuse_definition());
  const Var sides = reals({3, 4, 5, 12}, {2, 2});
  CHECK(error_of(hypotenuse(sides(Slice{}, 0), sides(Slice{}, 1)), {5, 13}) == 0);
  CHECK_NOTHROW(check_gradients(hypotenuse, {sides(0), sides(1)}, {.order = 3}));
}

TEST_CASE("errors name the user's op") {
  const Var x = track(reals({1, 2}));
  OpDefinition definition = hypotenuse_definition();
  CHECK_FAILS("hypotenuse: needs two sides of one shape", custom_op(definition)(x));
  CHECK_FAILS("hypotenuse: needs at least one input", custom_op(definition)(Vars{}));
  CHECK_FAILS("hypotenuse: ", custom_op(definition)(counting({2}), counting({2})));
  definition.gradient = {};
  CHECK_FAILS("hypotenuse: it has no gradient rule", backward(sum(custom_op(definition)(x, x))));
  definition.kernel = {};
  CHECK_FAILS("\"hypotenuse\": needs a name, a shape rule and a kernel", custom_op(definition));

  const auto giving = [&](const Vars& gradients) {
    return backward(sum(rounding_with([=](const GradientCall&) { return gradients; })(x)));
  };
  CHECK_FAILS("quantize: its gradient rule gave 2 gradients for 1 inputs", giving({x, x}));
  CHECK_FAILS("quantize: ", giving({reals({1, 2, 3})}));
  CHECK_FAILS("quantize: ", giving({counting({2})}));

  const DetectNonFinite detecting;
  CHECK_THROWS_WITH_AS(giving({reals({1, infinite})}), doctest::Contains("quantize"), NonFiniteError);
}

TEST_CASE("a user's own error keeps its type through every layer of context") {
  struct Refusal : Error {
    using Error::Error;
  };
  const CustomFunction refusing = rounding_with([](const GradientCall&) -> Vars { throw Refusal("no"); });
  CHECK_THROWS_WITH_AS(backward(refusing(track(reals({1})))), doctest::Contains("quantize: no"), Refusal);
}

// x cubed, by a rule that gives `slope(x, upstream)`.
VarFunction cube_with(const std::function<Var(const Var&, const Var&)>& slope) {
  return custom_gradient(
      "cube", [](const Vars& x) { return x[0] * square(x[0]); },
      [=](const GradientCall& call) { return Vars{slope(call.inputs[0], call.upstream)}; });
}

Var single(double value) { return reals({value}); }

TEST_CASE("a rule that reads numbers gives a first derivative, and refuses to be differentiated") {
  const std::vector<VarFunction> cubes{
      cube_with([](const Var& x, const Var& g) { return single(3 * x.item() * x.item() * g.item()); }),
      cube_with([](const Var& x, const Var& g) { return 3 * x * Var(x.value()) * Var(g.value()); }),
      cube_with([](const Var& x, const Var& g) { return single(detach(3 * x * x * g).item()); }),
      cube_with([](const Var& x, const Var& g) { return g.item() * x.item() == 0 ? Var() : 3 * x * x * g; }),
      cube_with([](const Var& x, const Var& g) {
        const NoGrad untracked;
        return Var((3 * x * x * g).value());
      }),
  };
  const Var two = single(2);
  for (const VarFunction& cube : cubes) {
    CAPTURE(&cube - cubes.data());
    CHECK(error_of(jacobian(cube, two), {12}) == 0);
    CHECK_FAILS("cube: its gradient rule reads numbers", jvp(cube, two, two));
    CHECK_FAILS("cube: its gradient rule reads numbers", hessian(cube, two));
    CHECK_FAILS("cube: its gradient rule reads numbers", hvp(cube, two, two));
    const Var x = track(two);
    const Var slope = grad(cube(x), x, {.differentiable = true});
    CHECK(error_of(slope, {12}) == 0);
    CHECK_FAILS("cube: its gradient rule reads numbers", backward(slope + x));
  }

  OpDefinition definition = hypotenuse_definition();
  definition.gradient = [](const GradientCall& call) {
    const Var scale = call.upstream / call.output.item();
    return Vars{scale * call.inputs[0], scale * call.inputs[1]};
  };
  CHECK_FAILS("hypotenuse: its gradient rule reads numbers",
              hessian([&](const Var& x) { return custom_op(definition)(x, two); }, two));
}

TEST_CASE("numbers that a derivative does not depend on may be read") {
  const Var two = single(2);
  const VarFunction reads_input = cube_with([](const Var& x, const Var& g) { return 3 * x.item() * x.item() * g; });
  CHECK(error_of(jvp(reads_input, two, single(1)).derivative, {12}) == 0);

  const CustomFunction squared = custom_gradient(
      "squared", [](const Vars& x) { return single(x[0].item() * x[0].item()); },
      [](const GradientCall& call) { return Vars{2 * call.inputs[0] * call.upstream}; });
  const Var three = single(3);
  const VarFunction watchful = cube_with([&](const Var& x, const Var& g) {
    CHECK(to_string(x) == "[2.]");
    return greater(x, 0).item<bool>() ? three.item() * squared(x) * g : Var();
  });
  CHECK(error_of(hessian(watchful, two), {12}) == 0);
}

}  // namespace
}  // namespace lacuna::test
