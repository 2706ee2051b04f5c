#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/nn.md takes a step, sums losses and groups parameters") {
  const lacuna::test::PageRun run("reference/nn.md");

#include "nn.body.inc"

  run.finish();
  CHECK(nn::mse_loss(model(inputs), targets).item() < before.item());
  CHECK(in_ones == doctest::Approx(at_once));
  const Var bias = *hidden.bias;
  fine_tuner.step(backward(sum(*hidden.bias)));
  CHECK(mean(bias - *hidden.bias).item() == doctest::Approx(0.001));
}
