#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

TEST_CASE("the code of docs/concepts/loops.md smooths readings and finds a root") {
#include "loops.inc"

  CHECK(fmt::format("{} {}", levels, slope) == "[2. 2. 4.] 6.0");
  CHECK(smoother(ones({30}))(-1).item() == doctest::Approx(1));
  CHECK(square_root(full({}, 9)).item() == doctest::Approx(3));
  CHECK(square_root(full({}, -9)).item() == 0);
  CHECK(backward(sum(sin(encoded))).contains(store.parameters()[0]));
}
