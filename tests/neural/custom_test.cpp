#include "lacuna/autodiff/custom.hpp"

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/neural/values.hpp"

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

}  // namespace
}  // namespace lacuna::test
