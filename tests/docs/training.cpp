#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/how-to/training.md runs and learns") {
  const lacuna::test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();

#include "training.inc"

  CHECK(history.back().validation.at("loss") < 0.25 * history.front().validation.at("loss"));
  CHECK(scores.at("mae") < 0.25);
  CHECK(history.front().notices.empty());
  CHECK(area > 0.95);
  CHECK(f1 == doctest::Approx(2 * counts(1, 1).item() /
                              (2 * counts(1, 1).item() + counts(0, 1).item() + counts(1, 0).item())));
  CHECK(on_noisy_data.at("mae") < 0.25);
  CHECK(in_ones == doctest::Approx(at_once));
  const Masked gaps(sensors, logical_not(inputs.valid()));
  CHECK(nn::mse_loss(filled, gaps).item() < 0.15 * nn::mse_loss(full_like(sensors, 50), gaps).item());
  CHECK(longer.size() >= history.size());
  CHECK(std::filesystem::exists(folder / "curves.svg"));
  CHECK(sequences.shape() == Shape{2, 5, 3});
  CHECK(result.converged);
  CHECK(rate.value().item() == doctest::Approx(0.3));
}
