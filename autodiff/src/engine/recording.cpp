#include "autodiff/src/engine/recording.hpp"

#include "autodiff/src/ops/creation.hpp"

namespace lacuna::detail {
namespace {

// A symbol is a recording's number above a value's.
constexpr int value_bits = 31;
std::atomic<std::uint64_t> next_id{1};

[[noreturn]] void fail_as_foreign() {
  fail(
      "a Var from another recording was used; it stands for a value only inside the Graph::record or compile that made "
      "it");
}

}  // namespace

Recording::Recording() : id_(next_id++), active_(thread_context.recording, this) {}

Recording& Recording::current() {
  if (thread_context.recording == nullptr) fail_as_foreign();
  return *thread_context.recording;
}

Tensor Recording::symbol_for(ValueId value) const {
  const Spec& spec = data_.values[value].spec;
  return TensorAccess::symbolic(spec.dtype, spec.shape, id_ << value_bits | value);
}

Var Recording::placeholder(Spec spec) { return symbol_for(data_.add_placeholder(std::move(spec))); }

ValueId Recording::value_of(const Var& x) {
  const Tensor& tensor = VarAccess::tensor(x);
  if (const std::uint64_t symbol = TensorAccess::symbol(tensor)) {
    if (symbol >> value_bits != id_) fail_as_foreign();
    return static_cast<ValueId>(symbol - (id_ << value_bits));
  }
  // Each C++ number in an expression is a new tensor, so scalars are matched by what they hold.
  if (x.rank() == 0) {
    const std::pair key(x.dtype(), scalar_bits(tensor));
    const auto known = scalars_.find(key);
    return known != scalars_.end() ? known->second : scalars_[key] = add_constant(tensor);
  }
  const auto known = constants_.find(TensorAccess::identity(tensor));
  return known != constants_.end() ? known->second : constants_[TensorAccess::identity(tensor)] = add_constant(tensor);
}

ValueId Recording::add_constant(const Tensor& value) {
  if (!TensorAccess::is_borrowed(value)) return data_.add_constant(value);
  // A recording may outlive the buffer that a constant was borrowed from.
  borrowed_.push_back(value);
  return data_.add_constant(Tensor::copy_of(value));
}

Var Recording::own_constant(const Var& x) {
  return VarAccess::make(symbol_for(add_constant(elements_of(x))), VarAccess::node(x), VarAccess::output(x));
}

VarList Recording::add(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  Instruction instruction{.op = &op, .inputs = {}, .attributes = attributes, .tracking = thread_context.tracking};
  for (int i = 0; i < inputs.size(); ++i) instruction.inputs.push_back(value_of(inputs[i]));
  if (attributes.has_late()) {
    instruction.attributes = attributes.changed([&](const Fields& fields) {
      for (int slot = 0; slot < fields.size(); ++slot) {
        Integers* const* list = std::get_if<Integers*>(&fields[slot].member);
        if (list == nullptr || !IntegersAccess::late(**list).has_value()) continue;
        instruction.late.push_back({slot, value_of(IntegersAccess::late(**list))});
        **list = IntegersAccess::with_late(numbers_in(**list), {});
      }
    });
  }
  const Instruction& added = data_.add_instruction(std::move(instruction));
  VarList results;
  for (int i = 0; i < added.result_count; ++i) results.emplace_back(symbol_for(added.first_result + i));
  return results;
}

int Recording::cell_position(const std::shared_ptr<Cell>& cell) {
  const auto known = cells_.find(cell.get());
  if (known != cells_.end()) return known->second;
  const int position = cells_[cell.get()] = data_.add_cell(cell);
  latest_reads_.push_back(data_.cells[position].initial);
  return position;
}

Tensor Recording::read(const std::shared_ptr<Cell>& cell) {
  const int position = cell_position(cell);
  ValueId& latest = latest_reads_[position];
  if (latest == no_value) latest = data_.add_read(position, data_.cells[position].assigned);
  return symbol_for(latest);
}

void Recording::write(const std::shared_ptr<Cell>& cell, const Var& value) {
  const ValueId assigned = value_of(value);
  const int position = cell_position(cell);
  data_.cells[position].assigned = assigned;
  latest_reads_[position] = no_value;
}

void Recording::note_nested(const GraphData& graph) {
  for (const CellRecord& record : graph.cells) {
    const auto known = cells_.find(record.cell.get());
    if (known != cells_.end()) data_.cells[known->second].is_nested = true;
  }
}

Dims Recording::known_numbers(const Var& list) {
  const ValueRecord& record = data_.values[value_of(list)];
  if (record.source == Source::result && data_.instructions[record.index].op == &shape_of_op) {
    return data_.values[data_.instructions[record.index].inputs[0]].spec.shape.dims();
  }
  return Dims(static_cast<int>(list.size()), any_size);
}

}  // namespace lacuna::detail
