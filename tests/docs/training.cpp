#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/how-to/training.md learns, scores and resumes") {
  const lacuna::test::PageRun run("how-to/training.md");

#include "training.body.inc"

  run.finish();
  CHECK(history.back().validation.at("loss") < 0.25 * history.front().validation.at("loss"));
  CHECK(scores.at("mae") < 0.25);
  CHECK(history.front().notices.empty());
  CHECK(area > 0.95);
  CHECK(f1 == doctest::Approx(2 * counts(1, 1).item() /
                              (2 * counts(1, 1).item() + counts(0, 1).item() + counts(1, 0).item())));
  CHECK(longer.size() >= history.size());
  CHECK(longer.front().training.at("loss") == history.front().training.at("loss"));
  CHECK(std::filesystem::exists("curves.svg"));
  CHECK(load_safetensors("weights.safetensors").tensors.contains("hidden.weight"));
}
