#include "autodiff/src/graph/access.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/interop/weights.hpp"

namespace lacuna::interop {
namespace {

void make_parameter(detail::GraphData& graph, const std::string& name) {
  using detail::Source;
  const detail::ValueId value = detail::value_named(graph, name);
  detail::ValueRecord& record = graph.values[value];
  if (record.source != Source::constant && record.source != Source::cell) {
    fail("{} is {}, and not a constant or a state", quote(name),
         record.source == Source::result ? "computed" : "an input");
  }
  if (!is_floating(record.spec.dtype)) fail("{} is {}, and only floats are trained", quote(name), record.spec.dtype);
  if (record.source == Source::constant) {
    graph.cells.push_back(
        {detail::CellAccess::cell(Parameter(graph.names[value], graph.constants[record.index])), value});
    record = {record.spec, Source::cell, static_cast<int>(graph.cells.size()) - 1};
    return;
  }
  detail::CellRecord& held = graph.cells[record.index];
  if (held.cell->kind == detail::CellKind::parameter) return;
  if (held.assigned != detail::no_value) fail("{} is a state that the graph assigns", quote(name));
  held.cell = detail::CellAccess::cell(Parameter(held.cell->name, held.cell->load()));
}

}  // namespace

Graph with_parameters(const Graph& graph, const std::vector<std::string>& names) {
  detail::GraphData data = detail::GraphAccess::data(graph);
  detail::with_context("with_parameters", [&] {
    for (const std::string& name : names) make_parameter(data, name);
  });
  return detail::GraphAccess::make(std::move(data));
}

}  // namespace lacuna::interop
