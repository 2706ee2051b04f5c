#include "autodiff/src/graph/naming.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

void choose_outputs(GraphData& graph) {
  std::vector<bool> used(graph.values.size());
  for (const Instruction& instruction : graph.instructions) {
    for (const ValueId input : instruction.inputs) used[input] = true;
  }
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const bool is_named = !graph.names[value].empty() && graph.values[value].source != Source::placeholder;
    if (is_named && !used[value]) graph.outputs.push_back(graph.names[value]);
  }
}

// The caller seldom names a generator, and cannot rename the cells of a nested Graph, so those give way in a clash.
bool gives_way(const CellRecord& record) { return record.is_nested || record.cell->kind == CellKind::generator; }

void name_cells(GraphData& graph) {
  for (const bool yielding : {false, true}) {
    for (const CellRecord& record : graph.cells) {
      if (gives_way(record) != yielding || (yielding && graph.by_name.contains(record.cell->name))) continue;
      graph.names[record.initial].clear();
      add_name(graph, record.cell->name, record.initial);
    }
  }
}

}  // namespace

void add_name(GraphData& graph, const std::string& name, ValueId value) {
  if (name.empty()) fail("Graph: a name cannot be empty");
  if (graph.by_name.try_emplace(name, value).first->second != value)
    fail("Graph: duplicate name: two values are named \"{}\"", name);
  graph.names.resize(graph.values.size());
  if (graph.names[value].empty()) graph.names[value] = name;
}

void complete_names(GraphData& graph) {
  graph.names.resize(graph.values.size());
  if (graph.outputs.empty()) choose_outputs(graph);
  name_cells(graph);
  graph.by_name.reserve(graph.values.size());
  std::unordered_map<std::string_view, int> counts;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    const std::string_view stem = record.source == Source::result ? graph.instructions[record.index].op->name
                                  : record.source == Source::cell
                                      ? std::string_view(graph.cells[record.index].cell->name)
                                      : "constant";
    // Every value takes a number, so that naming one does not renumber the rest.
    for (int* number = &++counts[stem]; graph.names[value].empty(); ++*number) {
      std::string name = fmt::format("{}_{}", stem, *number);
      if (!graph.by_name.try_emplace(name, value).second) continue;
      graph.names[value] = std::move(name);
      break;
    }
  }
}

ValueId value_named(const GraphData& graph, const std::string& name) {
  const auto found = graph.by_name.find(name);
  if (found == graph.by_name.end()) fail("Graph: no value is named \"{}\"; summary() lists them", name);
  return found->second;
}

std::vector<ValueId> values_named(const GraphData& graph, const std::vector<std::string>& names) {
  std::vector<ValueId> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(value_named(graph, name));
  return values;
}

}  // namespace lacuna::detail
