#if __has_include(<lacuna/interop/onnx.hpp>)

#include <lacuna/interop/onnx.hpp>

#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/fine-tuning.md trains an import, and then a new head on its frozen body") {
  const lacuna::test::PageRun run("how-to/fine-tuning.md");
  {
#include "export.body.inc"
  }

#include "fine-tuning.body.inc"

  run.finish();
  CHECK(history.back().validation.at("loss") < 0.25 * history.front().validation.at("loss"));
  test::check_close(interop::load_onnx("tuned.onnx")(inputs), model(inputs), 1e-6);
  CHECK(nn::accuracy(interop::load_onnx("classifier.onnx")(inputs), classes).item() > 0.9);
}

#endif
