#include "autodiff/src/ir/graph_data.hpp"

#include <algorithm>
#include <cstring>

namespace lacuna::detail {
namespace {

template <class List> int last_position(const List& list) { return static_cast<int>(list.size()) - 1; }

}  // namespace

ValueId GraphData::add_placeholder(Spec spec) {
  placeholders.push_back(static_cast<ValueId>(values.size()));
  values.push_back({std::move(spec), Source::placeholder, last_position(placeholders)});
  return last_position(values);
}

ValueId GraphData::add_constant(Tensor value) {
  const Tensor& constant = constants.emplace_back(std::move(value));
  values.push_back({{constant.dtype(), constant.shape()}, Source::constant, last_position(constants)});
  return last_position(values);
}

int GraphData::add_cell(std::shared_ptr<Cell> cell) {
  cells.push_back({std::move(cell)});
  cells.back().initial = add_read(last_position(cells), no_value);
  return last_position(cells);
}

ValueId GraphData::add_read(int cell, ValueId assigned) {
  values.push_back({cells[cell].cell->spec, Source::cell, cell, assigned});
  return last_position(values);
}

Specs GraphData::infer(const Instruction& instruction) const {
  const Op& op = *instruction.op;
  require_arity(op, instruction.inputs.size());
  const ShapeOnlyCall shapes(*this, instruction);
  const Call call = shapes.get();
  Specs specs;
  if (op.infer != nullptr) {
    op.infer(call, specs);
  } else {
    specs.push_back({call[0].dtype(), op.view(call).value().shape()});
  }
  return specs;
}

const Instruction& GraphData::add_instruction(Instruction instruction) {
  Specs specs = infer(instruction);
  for (const GraphData* body : bodies_of(instruction.attributes)) {
    if (body->nesting >= deepest_nesting) fail("its bodies are nested more than {} deep", deepest_nesting);
    nesting = std::max(nesting, body->nesting + 1);
  }
  has_effect = has_effect || detail::has_effect(*instruction.op, instruction.attributes);
  instruction.first_result = static_cast<ValueId>(values.size());
  instruction.result_count = specs.size();
  instructions.push_back(std::move(instruction));
  for (Spec& spec : specs) values.push_back({std::move(spec), Source::result, last_position(instructions)});
  return instructions.back();
}

CellList GraphData::cell_list() const {
  CellList list;
  for (const CellRecord& record : cells) list.push_back(record.cell.get());
  return list;
}

std::vector<ValueId> GraphData::outliving() const {
  std::vector<ValueId> roots = results;
  for (const CellRecord& cell : cells) {
    if (cell.assigned != no_value) roots.push_back(cell.assigned);
  }
  return roots;
}

std::vector<ValueId> GraphData::with_effects(std::vector<ValueId> roots) const {
  if (!has_effect) return roots;
  for (const Instruction& instruction : instructions) {
    if (detail::has_effect(*instruction.op, instruction.attributes)) roots.push_back(instruction.first_result);
  }
  return roots;
}

std::vector<int> GraphData::count_uses(std::span<const ValueId> roots) const {
  std::vector<int> uses(values.size());
  for (const ValueId root : roots) ++uses[root];
  for (ValueId value = last_position(values); value >= 0; --value) {
    if (uses[value] > 0) for_each_dependency(value, [&](ValueId source) { ++uses[source]; });
  }
  return uses;
}

SmallVector<const GraphData*, 2> bodies_of(const Attributes& attributes) {
  SmallVector<const GraphData*, 2> bodies;
  for (const Field& field : attributes.fields()) {
    Body* const* body = std::get_if<Body*>(&field.member);
    if (body != nullptr && **body) bodies.push_back((*body)->get());
  }
  return bodies;
}

bool has_effect(const Op& op, const Attributes& attributes) {
  return has(op.traits, Traits::has_effect) ||
         (op.reissue != nullptr && std::ranges::any_of(bodies_of(attributes), &GraphData::has_effect));
}

std::uint64_t scalar_bits(const Tensor& scalar) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, scalar.view().bytes(), size_of(scalar.dtype()));
  return bits;
}

ShapeOnlyCall::ShapeOnlyCall(const GraphData& graph, const Instruction& instruction, const Layout* first_layout)
    : attributes_(instruction.attributes) {
  for (const ValueId input : instruction.inputs)
    views_.emplace_back(nullptr, graph.values[input].spec.dtype, graph.values[input].spec.shape);
  if (first_layout != nullptr) views_[0] = views_[0].with_layout(*first_layout);
  for (const TensorView& view : views_) addresses_.push_back(&view);
}

}  // namespace lacuna::detail
