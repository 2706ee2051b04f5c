#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/interop/onnx.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/standard_error.hpp"

namespace lacuna::test {
namespace {

struct RunningTotal {
  std::string save(std::optional<bool> state) const {
    return standard_error_of([&] { interop::save_onnx(folder / "model.onnx", graph, {.state = state}); });
  }

  State total{"total", Tensor::full({}, 100)};
  Graph graph =
      Graph::record([this](Recorder& r) { total.assign(r.output("y", total + r.placeholder("x", DType::f32, {}))); });
  ScratchFolder folder;
};

TEST_CASE_FIXTURE(RunningTotal, "an export warns of a state that it leaves out, unless it was told to") {
  CHECK(save(std::nullopt).starts_with("lacuna: warning: the export leaves out the graph's assignment to \"total\""));
  CHECK(save(false).empty());
  CHECK(interop::load_onnx(folder / "model.onnx").placeholders().size() == 1);
}

TEST_CASE_FIXTURE(RunningTotal, "an exported state is an input, with its next and first values as outputs") {
  CHECK(save(true).empty());
  const Graph loaded = interop::load_onnx(folder / "model.onnx");
  check_values(loaded.run({}, {"total.first"}).at("total.first"), {100});
  const NamedTensors feeds{{"x", Tensor::full({}, 1)}, {"total", Tensor::full({}, 5)}};
  check_values(loaded.run(feeds, {"total.next"}).at("total.next"), {6});
}

}  // namespace
}  // namespace lacuna::test
