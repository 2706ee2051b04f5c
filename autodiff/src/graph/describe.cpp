// A Graph, or a tape, for people to read: as a table and as a drawing.
#include <unordered_map>

#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/graph/table_text.hpp"
#include "autodiff/src/ir/graph_data.hpp"
#include "autodiff/src/ir/printer.hpp"
#include "core/src/printable.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna {

using detail::GraphData;
using detail::printable;
using detail::Source;
using detail::ValueId;
using detail::ValueRecord;

namespace {

std::string origin_text(const GraphData& graph, const ValueRecord& record) {
  if (record.source == Source::placeholder) return "placeholder";
  if (record.source == Source::result) return std::string(graph.instructions[record.index].op->name);
  if (record.source == Source::constant) {
    const Tensor& value = graph.constants[record.index];
    return value.rank() == 0 ? fmt::format("constant {}", value) : "constant";
  }
  const detail::Cell& cell = *graph.cells[record.index].cell;
  if (record.assigned != detail::no_value) return "assigned";
  return fmt::format("{}{}", cell.frozen ? "frozen " : "", to_string(cell.kind));
}

class Drawing {
 public:
  void add_node(std::int64_t id, std::initializer_list<std::string> lines, Source source) {
    std::string label;
    for (const std::string& line : lines) {
      if (line.empty()) continue;
      if (!label.empty()) label += "\\n";
      // In a quoted label, Graphviz gives a meaning to backslashes and to HTML's entities.
      for (const char c : printable(line))
        label += c == '&' ? "&amp;" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string(1, c);
    }
    constexpr std::array colours{"#cfe8ff", "#ffe3b3", "#eeeeee", "#ffffff"};  // In the order of Source.
    text_ += fmt::format("  v{} [label=\"{}\", fillcolor=\"{}\"];\n", id, label, colours.at(static_cast<int>(source)));
  }

  void add_edge(std::int64_t from, std::int64_t to, std::string_view style = "solid") {
    text_ += fmt::format("  v{} -> v{} [style={}];\n", from, to, style);
  }

  std::string text() const { return text_ + "}\n"; }

 private:
  std::string text_ =
      "digraph {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=10];\n";
};

}  // namespace

std::string Graph::summary() const {
  const GraphData& graph = *data_;
  detail::TableText table({"name", "op", "type", "inputs", "parameters"}, 4);
  std::int64_t trainable = 0;
  std::int64_t frozen = 0;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    detail::TableText::Row row{printable(graph.names[value]), origin_text(graph, record), to_string(record.spec), "",
                               ""};
    if (record.source == Source::result) row[3] = arguments_text(graph, graph.instructions[record.index]);
    if (record.assigned != detail::no_value) {
      row[3] = printable(graph.names[record.assigned]);
    } else if (record.source == Source::cell && graph.cells[record.index].cell->kind == detail::CellKind::parameter) {
      row[4] = std::to_string(record.spec.shape.size());
      (graph.cells[record.index].cell->frozen ? frozen : trainable) += record.spec.shape.size();
    }
    table.add(std::move(row));
  }
  std::string bodies;
  for (const detail::Instruction& instruction : graph.instructions) {
    const std::string text = detail::bodies_text(instruction);
    if (!text.empty()) bodies += fmt::format("{}:\n{}", printable(graph.names[instruction.first_result]), text);
  }
  return fmt::format("{}{}{} ops, {} parameters ({} trainable, {} frozen)\n", table.text(), bodies,
                     graph.instructions.size(), trainable + frozen, trainable, frozen);
}

std::string Graph::to_dot() const {
  const GraphData& graph = *data_;
  Drawing drawing;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    drawing.add_node(value, {graph.names[value], origin_text(graph, record), to_string(record.spec)}, record.source);
    if (record.assigned != detail::no_value) drawing.add_edge(record.assigned, value);
    if (record.source != Source::result) continue;
    for (const ValueId input : graph.instructions[record.index].inputs) drawing.add_edge(input, value);
    for (const auto& dynamic : graph.instructions[record.index].dynamic)
      drawing.add_edge(dynamic.value, value, "dotted");
  }
  for (const detail::CellRecord& cell : graph.cells) {
    if (cell.assigned != detail::no_value) drawing.add_edge(cell.assigned, cell.initial, "dashed");
  }
  return drawing.text();
}

std::string to_dot(const Var& x) {
  Drawing drawing;
  if (!x.is_tracked()) {
    drawing.add_node(0, {"constant", to_string(detail::spec_of(x))}, Source::constant);
    return drawing.text();
  }
  std::vector<const detail::Node*> nodes{detail::VarAccess::node(x).get()};
  std::unordered_map<const detail::Node*, std::int64_t> ids{{nodes[0], 0}};
  for (std::int64_t id = 0; id < std::ssize(nodes); ++id) {
    const detail::Node& node = *nodes[id];
    const std::string_view origin = !node.is_leaf() ? node.op->name : node.name.empty() ? "leaf" : "parameter";
    drawing.add_node(id, {node.name, std::string(origin), to_string(node.outputs[0].spec)},
                     node.is_leaf() ? Source::cell : Source::result);
    for (const detail::Node::Input& input : node.inputs) {
      if (!input.var.is_tracked()) continue;
      const auto [found, is_new] = ids.try_emplace(detail::VarAccess::node(input.var).get(), std::ssize(nodes));
      if (is_new) nodes.push_back(found->first);
      drawing.add_edge(found->second, id);
    }
  }
  return drawing.text();
}

}  // namespace lacuna
