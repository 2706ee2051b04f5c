#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/sequences.md classifies padded sequences, trains with CTC and decodes") {
  const lacuna::test::PageRun run("how-to/sequences.md");

#include "sequences.body.inc"

  run.finish();
  lacuna::test::check_close(gru.run(frames).state(-1, 0), gru(unsqueeze(recordings[0], 0))(0, -1), 1e-5);
  CHECK(history.back().training.at("loss") < history.front().training.at("loss"));
  CHECK(likeliest_labels.log_probability >= likeliest_path.log_probability);
  CHECK(last.shape() == Shape{1, 64, 16});
  CHECK(outputs.shape() == states.shape());
  CHECK(drawn.tokens.size() == 6);
  CHECK(best.log_probability >= greedy.log_probability);
}
