#include "autodiff/src/ir/printer.hpp"

#include "core/src/printable.hpp"

namespace lacuna::detail {
namespace {

std::string name_of(const GraphData& graph, ValueId value) {
  return graph.names.empty() ? fmt::format("%{}", value) : printable(graph.names[value]);
}

void add_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

// It is empty for a member that is not shown among the arguments.
struct MemberText {
  std::string operator()(const Integers* list) const {
    const Dims& numbers = numbers_in(*list);
    return numbers.size() == 1 ? std::to_string(numbers[0]) : list_text(numbers);
  }
  std::string operator()(Choice choice) const { return std::to_string(*choice.value); }
  std::string operator()(Body* /*body*/) const { return {}; }
  std::string operator()(Code* /*code*/) const { return {}; }
  template <class T> std::string operator()(T* value) const requires(!std::same_as<T, Integers>) {
    return fmt::format("{}", *value);
  }
};

std::string declaration(const GraphData& graph, ValueId value) {
  return fmt::format("{}: {}", name_of(graph, value), to_string(graph.values[value].spec));
}

std::string source_text(const GraphData& graph, const ValueRecord& record) {
  if (record.source == Source::placeholder) return fmt::format("placeholder {}", record.index);
  if (record.source == Source::constant) {
    return record.spec.shape.rank() == 0 ? to_string(graph.constants[record.index]) : "constant";
  }
  const Cell& cell = *graph.cells[record.index].cell;
  const std::string after = record.assigned == no_value ? "" : " after " + name_of(graph, record.assigned);
  return fmt::format("{} {:?}{}", to_string(cell.kind), cell.name, after);
}

std::string instruction_text(const GraphData& graph, const Instruction& instruction) {
  std::string results;
  for (int i = 0; i < instruction.result_count; ++i)
    add_item(results, declaration(graph, instruction.first_result + i));
  return fmt::format("{} = {}({})\n{}", results, instruction.op->name, arguments_text(graph, instruction),
                     bodies_text(instruction));
}

}  // namespace

std::string arguments_text(const GraphData& graph, const Instruction& instruction) {
  std::string text;
  for (const ValueId input : instruction.inputs) add_item(text, name_of(graph, input));
  const Fields fields = instruction.attributes.fields();
  for (int position = 0; position < fields.size(); ++position) {
    const auto dynamic = std::ranges::find(instruction.dynamic, position, &DynamicAttribute::slot);
    const std::string value = dynamic != instruction.dynamic.end() ? name_of(graph, dynamic->value)
                                                                   : std::visit(MemberText(), fields[position].member);
    if (!value.empty()) add_item(text, fmt::format("{}={}", fields[position].name, value));
  }
  return text;
}

std::string bodies_text(const Instruction& instruction) {
  std::string text;
  for (const Field& field : instruction.attributes.fields()) {
    Body* const* body = std::get_if<Body*>(&field.member);
    if (body == nullptr) continue;
    text += fmt::format("  {}:\n", field.name);
    for (const char letter : to_text(***body)) {
      if (text.back() == '\n') text += "    ";
      text += letter;
    }
  }
  return text;
}

std::string to_text(const GraphData& graph) {
  std::string text;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    const ValueRecord& record = graph.values[value];
    if (record.source != Source::result) {
      text += fmt::format("{} = {}\n", declaration(graph, value), source_text(graph, record));
    } else if (graph.instructions[record.index].first_result == value) {
      text += instruction_text(graph, graph.instructions[record.index]);
    }
  }
  for (const CellRecord& record : graph.cells) {
    if (record.assigned == no_value) continue;
    text += fmt::format("assign {:?} = {}\n", record.cell->name, name_of(graph, record.assigned));
  }
  std::string results;
  for (const ValueId result : graph.results) add_item(results, name_of(graph, result));
  return results.empty() ? text : fmt::format("{}return {}\n", text, results);
}

}  // namespace lacuna::detail
