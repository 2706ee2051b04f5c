#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/densities.md fits censored readings and scores pairs with gaps") {
  const lacuna::test::PageRun run("reference/densities.md");

#include "densities.body.inc"

  run.finish();
  // From SciPy's norm.fit on CensoredData.
  CHECK(fitted(0).item() == doctest::Approx(0.9807209));
  CHECK(exp(fitted(1)).item() == doctest::Approx(0.8208515));
  CHECK(fmt::format("{}", round(scores, 3)) == "[-3.299 -2.112     --]");
}
