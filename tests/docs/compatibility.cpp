#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/compatibility.md gives an option by name") {
  const lacuna::test::PageRun run("reference/compatibility.md");

#include "compatibility.body.inc"

  const std::string printed = run.finish();
  CHECK(printed == "[2, 1]\n");
}
