#include "autodiff/src/engine/recording.hpp"

#include <algorithm>

#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna::detail {
namespace {

// A symbol is a recording's number above a value's.
constexpr int value_bits = 31;
std::atomic<std::uint64_t> next_id{1};

[[noreturn]] void fail_as_foreign() {
  fail(
      "a Var from another recording was used; it stands for a value only inside the Graph::record, compile or body "
      "that made it");
}

// Within a body, work on larger constants waits for the body to run, which a branch may never do.
constexpr std::int64_t largest_folded = 64;

// Those inputs and attributes of a call whose elements it needs.
SmallVector<const Var*, 8> operands_of(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  SmallVector<const Var*, 8> operands;
  for (int i = 0; i < inputs.size(); ++i) {
    if (!has(op.traits, Traits::reads_shapes_only) || !inputs[i].shape().is_fixed()) operands.push_back(&inputs[i]);
  }
  if (!attributes.has_dynamic()) return operands;
  for (const Field& field : attributes.fields()) {
    Integers* const* list = std::get_if<Integers*>(&field.member);
    if (list != nullptr && IntegersAccess::dynamic(**list).has_value())
      operands.push_back(&IntegersAccess::dynamic(**list));
  }
  return operands;
}

// It cannot fail, so it may run even before a loop that takes no step.
bool may_leave_a_loop(const Op& op, const Inputs& inputs) {
  const bool is_arithmetic = op.function && is_floating(inputs[inputs.size() - 1].dtype());
  return is_arithmetic || op.view != nullptr ||
         has(op.traits, Traits::linear | Traits::bilinear | Traits::reads_shapes_only);
}

}  // namespace

Recording::Recording(Scope scope)
    : id_(next_id++),
      scope_(scope),
      outer_(scope == Scope::whole ? nullptr : thread_context.recording),
      active_(thread_context.recording, this) {}

Recording& Recording::current() {
  if (thread_context.recording == nullptr) fail_as_foreign();
  return *thread_context.recording;
}

Recording* Recording::taker_of(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  if (thread_context.recording != nullptr && has_effect(op, attributes)) return thread_context.recording;
  const auto operands = operands_of(op, inputs, attributes);
  const bool is_known = std::ranges::none_of(operands, [](const Var* x) { return is_symbolic(*x); });
  const auto is_small_constant = [](const Var* x) {
    return !(x->is_tracked() && is_tracking()) && x->size() <= largest_folded;
  };
  if (is_known && !has(op.traits, Traits::draws) && std::ranges::all_of(operands, is_small_constant)) return nullptr;

  Recording* taker = thread_context.recording;
  while (taker != nullptr && taker->scope_ == Scope::loop_body && may_leave_a_loop(op, inputs) &&
         std::ranges::none_of(operands, [&](const Var* x) { return taker->owns(*x); })) {
    taker = taker->outer_;
  }
  if (taker == nullptr && !is_known) fail_as_foreign();
  return taker == nullptr || (is_known && taker->scope_ == Scope::whole) ? nullptr : taker;
}

bool Recording::owns(const Var& x) const { return TensorAccess::symbol(VarAccess::tensor(x)) >> value_bits == id_; }

Recording& Recording::owner_of(const Var& symbolic) {
  Recording* owner = this;
  while (owner != nullptr && !owner->owns(symbolic)) owner = owner->outer_;
  if (owner == nullptr) fail_as_foreign();
  return *owner;
}

GraphData Recording::finish(std::span<const Var> results) {
  for (const Var& result : results) data_.results.push_back(value_of(result));
  return std::move(data_);
}

Tensor Recording::symbol_for(ValueId value) const {
  const Spec& spec = data_.values[value].spec;
  return TensorAccess::symbolic(spec.dtype, spec.shape, id_ << value_bits | value);
}

Var Recording::placeholder(Spec spec) { return symbol_for(data_.add_placeholder(std::move(spec))); }

ValueId Recording::value_of(const Var& x) {
  const Tensor& tensor = VarAccess::tensor(x);
  if (owns(x)) return static_cast<ValueId>(TensorAccess::symbol(tensor) - (id_ << value_bits));
  if (is_symbolic(x)) owner_of(x);
  if (scope_ != Scope::whole && (is_symbolic(x) || x.is_tracked() || x.rank() > 0)) return capture(x);
  // Each C++ number in an expression is a new tensor, so scalars are matched by what they hold.
  if (x.rank() == 0) {
    const std::pair key(x.dtype(), scalar_bits(tensor));
    const auto known = scalars_.find(key);
    return known != scalars_.end() ? known->second : scalars_[key] = add_constant(tensor);
  }
  const auto known = constants_.find(TensorAccess::identity(tensor));
  return known != constants_.end() ? known->second : constants_[TensorAccess::identity(tensor)] = add_constant(tensor);
}

ValueId Recording::capture(const Var& x) {
  const Tensor& tensor = VarAccess::tensor(x);
  const std::tuple key(TensorAccess::symbol(tensor), is_symbolic(x) ? nullptr : TensorAccess::identity(tensor),
                       static_cast<const Node*>(VarAccess::node(x).get()), VarAccess::output(x));
  if (const auto known = captured_.find(key); known != captured_.end()) return known->second;
  captures_.push_back(x);
  return captured_[key] = data_.add_placeholder(spec_of(x));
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
  if (attributes.has_dynamic()) {
    instruction.attributes = attributes.changed([&](const Fields& fields) {
      for (int slot = 0; slot < fields.size(); ++slot) {
        Integers* const* list = std::get_if<Integers*>(&fields[slot].member);
        if (list == nullptr || !IntegersAccess::dynamic(**list).has_value()) continue;
        instruction.dynamic.push_back({slot, value_of(IntegersAccess::dynamic(**list))});
        **list = IntegersAccess::with_dynamic(numbers_in(**list), {});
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

void Recording::refuse_local_cells() const {
  for (const CellRecord& record : data_.cells) {
    if (record.assigned == no_value || record.cell.use_count() > 1) continue;
    fail(
        "\"{}\" is made and assigned inside the function, and would keep its value from call to call; make it outside, "
        "or use a Var",
        record.cell->name);
  }
}

Dims Recording::known_numbers(const Var& list) {
  if (!owns(list)) return owner_of(list).known_numbers(list);
  const ValueRecord& record = data_.values[value_of(list)];
  if (record.source == Source::result && data_.instructions[record.index].op == &shape_of_op) {
    return data_.values[data_.instructions[record.index].inputs[0]].spec.shape.dims();
  }
  return Dims(static_cast<int>(list.size()), any_size);
}

}  // namespace lacuna::detail
