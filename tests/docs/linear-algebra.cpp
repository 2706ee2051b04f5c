#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

TEST_CASE("the code of docs/reference/linear-algebra.md fits a line across a gap and differentiates repeated eigenvalues") {
  using namespace lacuna;

#include "linear-algebra.inc"

  CHECK(line(0).item() == doctest::Approx(1));
  CHECK(line(1).item() == doctest::Approx(2));
  CHECK(norm_max(gradient - 4 * eye(3, DType::f64)).item() == 0);
}
