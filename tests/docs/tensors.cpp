#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/concepts/tensors.md takes a gradient, reads values and assigns a cell") {
  const lacuna::test::PageRun run("concepts/tensors.md");

#include "tensors.body.inc"

  run.finish();
  CHECK(numbers == std::vector<float>{20, 40});
  CHECK(total == 6);
  CHECK(before.item() == 3);
  CHECK(slope.value().item() == 1.5);
}
