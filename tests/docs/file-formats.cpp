#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/file-formats.md reads a graph as plain tensors") {
  const lacuna::test::PageRun run("reference/file-formats.md");

#include "file-formats.body.inc"

  run.finish();
  CHECK(file.tensors.at("__graph__").dtype() == DType::u8);
}
