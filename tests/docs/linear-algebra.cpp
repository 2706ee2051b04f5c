#include "tests/docs/page_run.hpp"

TEST_CASE(
    "the code of docs/reference/linear-algebra.md fits a line across a gap and differentiates repeated eigenvalues") {
  const lacuna::test::PageRun run("reference/linear-algebra.md");

#include "linear-algebra.body.inc"

  run.finish();
  CHECK(line(0).item() == doctest::Approx(1));
  CHECK(line(1).item() == doctest::Approx(2));
  CHECK(norm_max(gradient - 4 * eye(3, DType::f64)).item() == 0);
}
