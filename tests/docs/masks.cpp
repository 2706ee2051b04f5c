#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/concepts/masks.md skips hidden entries and reduces an axis by its name") {
  const lacuna::test::PageRun run("concepts/masks.md");

#include "masks.body.inc"

  run.finish();
  CHECK(loss.fill(0).item() == doctest::Approx((0.25 + 4 + 16) / 3));
  CHECK(centre.shape() == Shape{5, 2});
  CHECK(fmt::format("{} {}", lines, inputs.shape()) == "[-- 1. 2. 4. 7. --] [4, 6]");
}
