#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/concepts/loops.md smooths readings and finds a root") {
  const lacuna::test::PageRun run("concepts/loops.md");

#include "loops.body.inc"

  run.finish();
  CHECK(smoother(ones({30}))(-1).item() == doctest::Approx(1));
  CHECK(square_root(full({}, 9)).item() == doctest::Approx(3));
  CHECK(square_root(full({}, -9)).item() == 0);
  CHECK(backward(sum(sin(encoded))).contains(store.parameters()[0]));
}
