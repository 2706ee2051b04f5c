#if __has_include(<lacuna/interop/onnx.hpp>)

#include <lacuna/interop/onnx.hpp>

#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/reference/onnx.md lists a model's inputs") {
  const lacuna::test::PageRun run("reference/onnx.md");
  {
#include "export.body.inc"
  }

#include "onnx.body.inc"

  const std::string printed = run.finish();
  CHECK(printed.ends_with("input x: [?, 3]\n"));
}

#endif
