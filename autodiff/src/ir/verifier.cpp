#include "autodiff/src/ir/verifier.hpp"

namespace lacuna::detail {
namespace {

void require_before(ValueId value, std::int64_t end) {
  if (value < 0 || value >= end) fail("it uses %{}, which is not defined there", value);
}

template <class List> const auto& entry_at(const List& list, int position, std::string_view what) {
  if (position < 0 || position >= std::ssize(list)) fail("there is no {} {}", what, position);
  return list[position];
}

void require_type(const Spec& found, const Spec& wanted) {
  if (specs_agree(found, wanted)) return;
  fail("it is {}, where {} belongs", to_string(found), to_string(wanted));
}

void verify_instruction(const GraphData& graph, const Instruction& instruction) {
  for (const ValueId input : instruction.inputs) require_before(input, instruction.first_result);
  for (const DynamicAttribute& dynamic : instruction.dynamic) require_before(dynamic.value, instruction.first_result);
  for (const GraphData* body : bodies_of(instruction.attributes)) {
    if (!body->cells.empty()) fail("a body cannot hold a cell");
    with_context("in its body", [&] { verify(*body); });
  }
  const Specs specs = graph.infer(instruction);
  if (specs.size() != instruction.result_count)
    fail("it has {} results, not {}", specs.size(), instruction.result_count);
  for (int i = 0; i < specs.size(); ++i) {
    require_type(entry_at(graph.values, instruction.first_result + i, "value").spec, specs[i]);
  }
}

void verify_value(const GraphData& graph, ValueId value) {
  const ValueRecord& record = graph.values[value];
  if (record.source == Source::placeholder) {
    if (entry_at(graph.placeholders, record.index, "placeholder") != value) fail("it is another's placeholder");
  } else if (record.source == Source::constant) {
    const Tensor& constant = entry_at(graph.constants, record.index, "constant");
    require_type(record.spec, {constant.dtype(), constant.shape()});
  } else if (record.source == Source::cell) {
    require_type(record.spec, entry_at(graph.cells, record.index, "cell").cell->spec);
    if (record.assigned != no_value) require_before(record.assigned, value);
  } else {
    const Instruction& instruction = entry_at(graph.instructions, record.index, "instruction");
    const int position = value - instruction.first_result;
    if (position < 0 || position >= instruction.result_count) fail("it is no result of its instruction");
    if (position == 0) with_context(instruction.op->name, [&] { verify_instruction(graph, instruction); });
  }
}

}  // namespace

void verify(const GraphData& graph) {
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    with_context([&] { return fmt::format("%{}", value); }, [&] { verify_value(graph, value); });
  }
  with_context("its results", [&] {
    for (const ValueId result : graph.results) require_before(result, std::ssize(graph.values));
  });
  for (const CellRecord& record : graph.cells) {
    if (record.assigned == no_value) continue;
    with_context(record.cell->name, [&] {
      require_before(record.assigned, std::ssize(graph.values));
      require_type(graph.values[record.assigned].spec, record.cell->spec);
    });
  }
}

}  // namespace lacuna::detail
