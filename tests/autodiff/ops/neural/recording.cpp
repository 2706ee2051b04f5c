#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/custom.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "tests/autodiff/ops/neural/values.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

Graph graph_of(const VarFunction& f, const Shape& shape) {
  return Graph::record([&](Recorder& graph) { graph.output("y", f(graph.placeholder("x", DType::f64, shape))); });
}

Var sequence_loss(const Var& x) {
  const Masked gappy(x, greater(x(ellipsis, Slice{0, 1}), -0.5));
  const Masked states = gru(gappy, {wave({6, 2}, 0.3), wave({6, 2}, 0.5)}, {.reverse = true}).outputs;
  const Masked attended = attention(states, states, states, {.causal = true});
  return sum(lstm(attended, {wave({4, 2}, 0.9), wave({4, 1}, 1.1)}).cell);
}

TEST_CASE("a sequence model and its gradient are recorded once for any batch and length") {
  const auto gradient = [](const Var& x) { return value_and_grad(sequence_loss, x).derivative; };
  const ScratchFolder folder;
  graph_of(gradient, {any_size, any_size, 2}).save(folder / "graph");
  const Graph graph = Graph::load(folder / "graph");
  for (const Shape& shape : {Shape{1, 1, 2}, Shape{3, 7, 2}, Shape{2, 0, 2}}) {
    CHECK(difference(graph(wave(shape, 0.7)), gradient(wave(shape, 0.7))) < 1e-15);
  }
}

TEST_CASE("a recurrence's second derivative is recorded once for any length") {
  const auto curvature = [](const Var& x) { return hvp(sequence_loss, x, x); };
  const Var x = wave({3, 2, 2}, 0.7);
  CHECK(difference(graph_of(curvature, {any_size, 2, 2})(x), curvature(x)) < 1e-15);
  const Graph graph = graph_of(curvature, {3, any_size, 2});
  for (const std::int64_t length : {1, 2, 5}) {
    const Var longer = wave({3, length, 2}, 0.7);
    CHECK(difference(graph(longer), curvature(longer)) < 1e-15);
  }
}

TEST_CASE("the transforms can be compiled and recorded") {
  const auto f = [](const Var& x) { return sum(x * sin(x)); };
  const auto derivatives = [&](const Var& x) { return hessian(f, x) + jvp(f, x, x).derivative; };
  const Var x = wave({3}, 0.7);
  CHECK(difference(compile(derivatives)(x), derivatives(x)) < 1e-15);

  const auto slopes = [&](const Var& at) { return jacobian(f, at); };
  CHECK(difference(graph_of(slopes, {any_size})(x), slopes(x)) < 1e-15);
  CHECK_FAILS("hessian: takes a pass for each element", graph_of(derivatives, {any_size}));
}

CustomFunction adding(double amount) {
  return custom_op({.name = "adding",
                    .result = [](std::span<const TensorType> inputs) { return inputs[0]; },
                    .kernel = [=](std::span<const TensorView> inputs,
                                  const TensorRef& out) { *out.data<double>() = *inputs[0].data<double>() + amount; }});
}

TEST_CASE("compile keeps two custom ops on one input apart") {
  CHECK(compile([](const Var& x) { return adding(1)(x) * adding(2)(x); })(reals({3})).item() == 20);
}

TEST_CASE("a Graph keeps a custom gradient, and refuses to save it") {
  const CustomFunction reversed = custom_gradient(
      "reversed", [](const std::vector<Var>& x) { return x[0]; },
      [](const GradientCall& call) { return std::vector{-call.upstream}; });
  const Graph graph = graph_of([&](const Var& x) { return square(reversed(x)); }, {any_size});
  CHECK(error_of(graph.gradients({{"x", reals({1, 2}).value()}}, "y", {"x"}).at("x"), {-2, -4}) == 0);
  const ScratchFolder folder;
  CHECK_FAILS("custom_gradient", graph.save(folder / "graph"));
}

}  // namespace
}  // namespace lacuna::test
