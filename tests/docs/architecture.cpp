#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/architecture.md prints a plan whose element-wise ops are fused") {
  const lacuna::test::PageRun run("architecture.md");

#include "architecture.body.inc"

  CHECK(std::ranges::count(run.finish(), '\n') == 3);
}
