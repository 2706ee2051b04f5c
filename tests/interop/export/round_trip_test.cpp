#include "lacuna/interop/onnx.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/harness/ways.hpp"
#include "tests/interop/export/cases.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

void check_round_trip(const ExportCase& each, const std::filesystem::path& file) {
  if (!save_if_expressible(file, each.graph)) return;
  const Graph loaded = interop::load_onnx(file);
  if (each.draws()) return;
  for (const NamedTensors& feeds : each.feeds) {
    NamedTensors needed;
    for (const ValueInfo& input : loaded.placeholders()) needed[input.name] = feeds.at(input.name);
    require_close(run_graph(loaded, needed), run_graph(each.graph, feeds), 1e-4);
  }
}

TEST_CASE("an export that is read again gives the graph's results") {
  const ScratchFolder folder;
  for_each_export_case([&](const ExportCase& each) {
    INFO(each.name);
    CHECK_NOTHROW(check_round_trip(each, folder / "model.onnx"));
  });
}

}  // namespace
}  // namespace lacuna::test
