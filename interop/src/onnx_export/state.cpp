#include "interop/src/onnx_export/state.hpp"

#include <algorithm>

#include "autodiff/src/graph/naming.hpp"
#include "core/src/warning.hpp"

namespace lacuna::interop::onnx_export {

detail::GraphData with_state_at_border(detail::GraphData graph) {
  const auto is_carried = [](const detail::CellRecord& record) {
    return record.assigned != detail::no_value && record.cell->kind != detail::CellKind::generator;
  };
  const auto add_output = [&](const std::string& name, detail::ValueId value) {
    detail::add_name(graph, name, value);
    graph.outputs.push_back(name);
  };
  std::vector<detail::ValueId> roots = detail::values_named(graph, graph.outputs);
  for (const detail::CellRecord& record : graph.cells) {
    if (is_carried(record)) roots.push_back(record.assigned);
  }
  const std::vector<int> uses = graph.count_uses(roots);

  for (const detail::CellRecord& record : graph.cells) {
    if (!is_carried(record) || uses[record.initial] == 0) continue;
    const std::string name = graph.names[record.initial];
    graph.values[record.initial] = {record.cell->spec, detail::Source::placeholder,
                                    static_cast<int>(graph.placeholders.size())};
    graph.placeholders.push_back(record.initial);
    add_output(name + ".next", record.assigned);
    const Tensor first = record.cell->load();
    const std::span bytes(first.view().bytes(), detail::bytes_of(record.cell->spec));
    if (std::ranges::any_of(bytes, [](std::byte byte) { return byte != std::byte{0}; }))
      add_output(name + ".first", graph.add_constant(first));
  }
  return graph;
}

void warn_of_lost_state(const detail::GraphData& graph) {
  const std::vector<int> uses = graph.count_uses(detail::values_named(graph, graph.outputs));
  for (const detail::CellRecord& record : graph.cells) {
    if (!record.is_running_state() || uses[record.initial] == 0) continue;
    return detail::warn(fmt::format(
        "the export leaves out the graph's assignment to {:?}, so it answers each call as if it were the first. Choose "
        "with save_onnx's option `state`, or the command's --state and --no-state",
        graph.names[record.initial]));
  }
}

}  // namespace lacuna::interop::onnx_export
