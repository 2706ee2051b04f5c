#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/api.md names each namespace in full") {
  const lacuna::test::PageRun run("reference/api.md");

#include "api.body.inc"

  CHECK(run.finish() == "1.5\n");
}
