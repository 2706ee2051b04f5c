#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/concepts/graph.md records, differentiates and trains a line") {
  const lacuna::test::PageRun run("concepts/graph.md");

#include "graph.body.inc"

  run.finish();
  CHECK(fmt::format("{}", y) == "[ 2. -3. -1.]");
  CHECK(fmt::format("{}", slopes.at("weight")) == "[-3. -4.]");
  CHECK(fmt::format("{}", gradients[weight]) == "[-3. -4.]");
  CHECK(fmt::format("{}", through_line[weight]) == "[ 2. -8.]");
  CHECK(step(inputs, targets).item() < 1e-3);
}
