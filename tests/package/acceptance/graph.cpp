#include <filesystem>

#include "expect.hpp"

using namespace lacuna;

TEST_CASE("a recorded graph runs, differentiates and reloads at any batch size") {
  const Parameter w("w", Tensor::from<float>({1, 2}, {2}));
  const Graph recorded = Graph::record([&](Recorder& r) {
    const Var x = r.placeholder("x", DType::f32, {any_size, 2});
    const Var target = r.placeholder("target", DType::f32, {any_size});
    const Var y = r.name("y", matmul(x, w));
    r.name("loss", mean(square(y - mask_nan(target))).fill(0));
  });
  const auto path = std::filesystem::temp_directory_path() / "acceptance.lacuna";
  recorded.save(path);

  for (const Graph& graph : {recorded, Graph::load(path)}) {
    expect(graph.run({{"x", Tensor::from<float>({3, 4}, {1, 2})}}, {"y"}).at("y"), {11});
    const NamedTensors feeds{{"x", Tensor::from<float>({1, 0, 0, 1, 1, 1}, {3, 2})},
                             {"target", Tensor::from<float>({0, not_a_number, 1}, {3})}};
    expect(graph.run(feeds, {"loss"}).at("loss"), {2.5});
    expect(graph.gradients(feeds, "loss", {"w"}).at("w"), {3, 2});
    CHECK(graph.summary().find("matmul") != std::string::npos);
    CHECK_THROWS_WITH_AS(static_cast<void>(graph.run({}, {"y"})), doctest::Contains("x"), Error);
  }
}

TEST_CASE("a compiled step reads and writes state on every call") {
  Parameter w("w", Tensor::full({}, 1.0));
  State rate("rate", Tensor::full({}, 0.25));
  auto step = compile([&](const Var& target) {
    Var loss = sum(square(w - target));
    w.assign(w - rate * backward(loss)[w]);
    return loss;
  });

  const Var first = step(Tensor::full({1}, 3.0));
  rate.assign(Tensor::full({}, 0.125));
  const Var second = step(Tensor::full({2}, 3.0));

  expect(first, {4});
  expect(second, {2});
  expect(w, {2.5});
}

TEST_CASE("reading a value while compiling is an error, not a frozen constant") {
  auto step = compile([](const Var& x) { return x * sum(x).item(); });
  CHECK_THROWS_AS(step(Tensor::zeros({2})), Error);
}
