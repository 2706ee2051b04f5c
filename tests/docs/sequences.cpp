#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

TEST_CASE("the code of docs/how-to/sequences.md trains with CTC and decodes") {
#include "sequences.inc"

  CHECK(history.back().training.at("loss") < history.front().training.at("loss"));
  CHECK(likeliest_labels.log_probability >= likeliest_path.log_probability);
  CHECK(last.shape() == Shape{1, 64, 16});
  CHECK(outputs.shape() == states.shape());
  CHECK(drawn.tokens.size() == 6);
  CHECK(best.log_probability >= greedy.log_probability);
}
