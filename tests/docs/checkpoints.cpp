#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/checkpoints.md lists a checkpoint") {
  const lacuna::test::PageRun run("reference/checkpoints.md");

#include "checkpoints.body.inc"

  run.finish();
  CHECK(file.metadata.at("lacuna.kind") == "checkpoint");
}
