#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/performance.md profiles a step, and trains nothing") {
  const lacuna::test::PageRun run("performance.md");

#include "performance.body.inc"

  CHECK(run.finish().find("matmul") != std::string::npos);
  CHECK(adam.steps() == 0);
}
