#include "autodiff/src/graph/graph_data.hpp"

#include "autodiff/src/engine/errors.hpp"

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

const Instruction& GraphData::add_instruction(Instruction instruction) {
  const Op& op = *instruction.op;
  require_arity(op, instruction.inputs.size(), instruction.attributes.size());
  SmallVector<TensorView, 4> views;
  SmallVector<const TensorView*, 4> addresses;
  for (const ValueId input : instruction.inputs)
    views.emplace_back(nullptr, values[input].spec.dtype, values[input].spec.shape);
  for (const TensorView& view : views) addresses.push_back(&view);

  const Call call{addresses, instruction.attributes, false};
  Specs specs;
  if (op.infer != nullptr) {
    op.infer(call, specs);
  } else {
    specs.push_back({views[0].dtype(), op.view(call).value().shape()});
  }
  instruction.first_result = static_cast<ValueId>(values.size());
  instruction.result_count = specs.size();
  instructions.push_back(std::move(instruction));
  for (Spec& spec : specs) values.push_back({std::move(spec), Source::result, last_position(instructions)});
  return instructions.back();
}

}  // namespace lacuna::detail
