#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/how-to/large-data.md learns a slope from files") {
  const lacuna::test::PageRun run("how-to/large-data.md");

#include "large-data.body.inc"

  run.finish();
  CHECK(model.weight.value().item() == doctest::Approx(2).epsilon(0.03));
}
