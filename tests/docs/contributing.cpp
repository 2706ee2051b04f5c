#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

#include "autodiff/src/engine/rule.hpp"
#include "core/src/dispatch.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::detail {
namespace {

#include "contributing.inc"

TEST_CASE("the op of CONTRIBUTING.md runs, records and has the right gradient") {
  const Var x = track(Tensor::from<double>({1, 4, 9}, {3}));
  CHECK(differences(x).value().to_vector<double>() == std::vector<double>{3, 5});
  CHECK(grad(sum(square(differences(x))), x).value().to_vector<double>() == std::vector<double>{-6, -4, 10});
  const Graph graph =
      Graph::record([](Recorder& r) { r.output("y", differences(r.placeholder("x", DType::f64, {any_size}))); });
  CHECK(graph(x).shape() == Shape{2});
}

}  // namespace
}  // namespace lacuna::detail
