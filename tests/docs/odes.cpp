#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/odes.md finds the rates in two ways, and a half-life") {
  const lacuna::test::PageRun run("how-to/odes.md");

#include "odes.body.inc"

  run.finish();
  CHECK(result.converged);
  test::check_close(exp(log_rates), fit.parameters, 1e-3);
  CHECK(half_life.item() == doctest::Approx(std::log(2) / rate.item()));
  CHECK(sensitivity.item() == doctest::Approx(-half_life.item() / rate.item()));
}
