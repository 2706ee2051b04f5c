#if __has_include(<lacuna/interop/onnx.hpp>)

#include <lacuna/interop/onnx.hpp>

#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the code of docs/how-to/export.md saves a model that computes the same") {
  const lacuna::test::PageRun run("how-to/export.md");

#include "export.body.inc"

  run.finish();
  test::check_close(interop::load_onnx("model.onnx")(ones({5, 3})), out(tanh(hidden(ones({5, 3})))), 1e-6);
}

#endif
