#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/einsum.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "lacuna/autodiff/random.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {

TEST_CASE("replay n draws what eager step n does") {
  const auto noise = [](Rng& rng, const Var& x) {
    const Var first = normal(rng, shape_of(x));
    return first * uniform(rng, shape_of(x));
  };
  Rng eager{1};
  Rng compiled{1};
  Rng recorded{1};
  auto step = compile([&](const Var& x) { return noise(compiled, x); });
  const Graph graph =
      Graph::record([&](Recorder& r) { r.name("y", noise(recorded, r.placeholder("x", DType::f32, {any_size}))); });
  for (const int size : {3, 3, 5, 3}) {
    const Tensor x = Tensor::zeros({size});
    const List expected = listed(noise(eager, x));
    CHECK(listed(step(x)) == expected);
    CHECK(listed(graph.run({{"x", x}}, {"y"}).at("y")) == expected);
  }
}

TEST_CASE("a generator cannot be derived inside a recording, where it would not start again on each run") {
  const Rng rng{1};
  CHECK_FAILS("Rng::derive", Graph::record([&](Recorder&) { rng.derive("noise"); }));
}

TEST_CASE("a Graph reads counts and widths from its feeds") {
  const Graph graph = Graph::record([](Recorder& r) {
    const Var x = r.placeholder("x", DType::f64, {any_size});
    const Var k = r.placeholder("k", DType::i32, {});
    r.output("y", pad(top_k(x, k).values, {{0, k}}, PadMode::symmetric));
  });
  const auto run = [&](int k) { return listed(graph(reals({1, 3, 2}), Tensor::full({}, k, DType::i32))); };
  CHECK(run(1) == List{3, 3});
  CHECK(run(2) == List{3, 2, 2, 3});
  CHECK_FAILS("cannot take 4 entries", run(4));
}

TEST_CASE("a Graph checks each extent that einsum merges, and not just their product") {
  const Graph graph = Graph::record([](Recorder& r) {
    const Var a = r.placeholder("a", DType::f32, {2, any_size, any_size});
    r.output("y", einsum("aij,ijb", a, r.placeholder("b", DType::f32, {any_size, any_size, 2})));
  });
  CHECK(graph(Tensor::zeros({2, 3, 4}), Tensor::zeros({3, 4, 2})).shape() == Shape{2, 2});
  CHECK_FAILS("does not broadcast", graph(Tensor::zeros({2, 3, 4}), Tensor::zeros({4, 3, 2})));
}

TEST_CASE("compile refuses a result whose size depends on the data") {
  auto positives = compile([](const Var& x) { return masked_select(x, greater(x, 0)); });
  CHECK_FAILS("nonzero", positives(reals({1, -1})));
}

}  // namespace lacuna::test
