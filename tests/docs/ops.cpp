#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/ops.md differentiates a slice and passes a gradient through rounding") {
  const lacuna::test::PageRun run("reference/ops.md");

#include "ops.body.inc"

  run.finish();
  CHECK(gradient(0, 0).item() == 0);
  CHECK(gradient(1, 2).item() == doctest::Approx(std::sqrt(0.5)));
  CHECK(grad(sum(straight_through({x})), x)(0, 0).item() == 1);
}
