#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

TEST_CASE("the code of docs/concepts/masks.md skips hidden entries and reduces an axis by its name") {
  using namespace lacuna;
  const Var points = ones({5, 3, 2});
  const Var seen = greater(points, 0);

#include "masks.inc"

  CHECK(loss.fill(0).item() == doctest::Approx((0.25 + 4 + 16) / 3));
  CHECK(centre.shape() == Shape{5, 2});
  CHECK(fmt::format("{} {}", lines, inputs.shape()) == "[-- 1. 2. 4. 7. --] [4, 6]");
}
