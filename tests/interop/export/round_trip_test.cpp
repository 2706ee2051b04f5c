#include "lacuna/interop/onnx.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/harness/ways.hpp"
#include "tests/interop/export/cases.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

// The gradients of a random sum of the finite outputs, by the name of the input.
NamedTensors input_gradients(const Graph& graph, const NamedTensors& feeds) {
  NamedVars inputs;
  NamedVars leaves;
  for (const ValueInfo& input : graph.placeholders()) {
    const Var feed = feeds.at(input.name);
    inputs[input.name] = is_floating(input.dtype) ? leaves[input.name] = track(feed) : feed;
  }
  std::vector<std::string> names;
  for (const ValueInfo& output : graph.outputs()) names.push_back(output.name);
  Var loss = zeros({}, DType::f64);
  for (const auto& [name, y] : graph(inputs, names)) {
    if (is_floating(y.dtype()))
      loss += sum(cast(where(is_finite(y), y, 0), DType::f64) * random_tensor(y.shape(), DType::f64, 5));
  }
  NamedTensors gradients;
  for (const auto& [name, gradient] : gradients_of(loss, leaves)) gradients[name] = gradient.value();
  return gradients;
}

void check_round_trip(const ExportCase& each, const std::filesystem::path& file) {
  if (!save_if_expressible(file, each.graph)) return;
  const Graph loaded = interop::load_onnx(file);
  if (each.draws()) return;
  for (const NamedTensors& feeds : each.feeds) {
    NamedTensors needed;
    for (const ValueInfo& input : loaded.placeholders()) needed[input.name] = feeds.at(input.name);
    require_close(run_graph(loaded, needed), run_graph(each.graph, feeds), 1e-4);
    if (each.keeps_gradients) require_close(input_gradients(each.graph, feeds), input_gradients(loaded, needed), 1e-4);
  }
}

TEST_CASE("an export that is read again gives the graph's results and gradients") {
  const ScratchFolder folder;
  for_each_export_case([&](const ExportCase& each) {
    INFO(each.name);
    CHECK_NOTHROW(check_round_trip(each, folder / "model.onnx"));
  });
}

}  // namespace
}  // namespace lacuna::test
