#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/own-loop.md learns a sum, and its own optimizer steps by the sign") {
  const lacuna::test::PageRun run("how-to/own-loop.md");

#include "own-loop.body.inc"

  run.finish();
  test::check_close(model.weight.value(), Tensor::full({1, 3}, 1), 0.05);
  const Var trained = model.weight;
  own.step(backward(5 * sum(model.weight)));
  CHECK(mean(trained - model.weight).item() == doctest::Approx(0.001));
}
