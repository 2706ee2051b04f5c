#if __has_include(<lacuna/interop/onnx.hpp>)

#include <cmath>
#include <lacuna/interop/onnx.hpp>
#include <lacuna/lacuna.hpp>

#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/how-to/models.md trains an import on targets with gaps, and saves it") {
  using namespace lacuna;
  const test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  const Parameter weight("weight", test::tensor_of({1, 1}, {1, 2}));
  interop::save_onnx(folder / "model.onnx", Graph::record([&](Recorder& recorder) {
                       recorder.output("y", matmul(recorder.placeholder("x", DType::f32, {any_size, 1}), weight));
                     }));
  const Var x = test::tensor_of({1, 2}, {2, 1});
  const Var y = test::tensor_of({3, NAN, 6, NAN}, {2, 2});

#include "models.inc"

  // Adam's first step is its rate, and the weight whose targets are all missing stays.
  test::check_values(interop::load_onnx(folder / "tuned.onnx")(x), {1.001, 1, 2.002, 2});
}

#endif
