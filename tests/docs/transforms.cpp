#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/concepts/transforms.md maps a gradient over samples") {
  const lacuna::test::PageRun run("concepts/transforms.md");

#include "transforms.body.inc"

  run.finish();
  CHECK(each.value().to_vector<double>() == std::vector<double>{4, 4, 0, 24});
}
