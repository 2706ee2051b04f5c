#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

TEST_CASE("the code of docs/concepts/transforms.md maps a gradient and runs each solver") {
  using namespace lacuna;

#include "transforms.inc"

  CHECK(each.value().to_vector<double>() == std::vector<double>{4, 4, 0, 24});
  CHECK(path(-1).item() == doctest::Approx(std::exp(-2)));
  CHECK(grad(half_life, rate).item() == doctest::Approx(-4 * std::log(2)));
  CHECK(std::abs(fit.parameters(1).item() - 0.5) < 2 * standard_errors(1).item());
}
