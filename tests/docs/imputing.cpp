#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/how-to/imputing.md fills a daily wave") {
  using namespace lacuna;
  const test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  const Var hours = cast(arange(200), DType::f32);
  const Var wave = unsqueeze(sin(hours * 0.2618), 1);
  Rng rng(1);
  const Masked readings = hold_out(rng, Masked(wave), 0.1).kept;

#include "imputing.inc"

  CHECK(max(abs(filled.numbers - wave)).item() < 0.3);
  CHECK(count(widths).item() == 200 - count(readings).item());
}
