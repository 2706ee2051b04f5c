#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "autodiff/src/ir/cell.hpp"
#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

/// A position in `GraphData::values`.
using ValueId = int;
inline constexpr ValueId no_value = -1;

/// How deep bodies may lie within bodies. It bounds all recursion over them.
inline constexpr int deepest_nesting = 32;

enum class Source : std::uint8_t { placeholder, cell, constant, result };

struct ValueRecord {
  Spec spec;
  Source source;
  /// A position in the list that `source` names; for a result, in `instructions`.
  int index;
  /// For a read of a cell that comes after an assignment, the value that was assigned.
  ValueId assigned = no_value;
};

/// An attribute that a value gives at run time.
struct DynamicAttribute {
  int slot;  // A position in `Attributes::fields()`.
  ValueId value;
};

struct Instruction {
  const Op* op;
  SmallVector<ValueId, 4> inputs;
  Attributes attributes;  // With `any_size` where `dynamic` gives the number.
  std::vector<DynamicAttribute> dynamic = {};
  bool tracking = true;  // False under NoGrad.
  ValueId first_result = no_value;
  int result_count = 0;
};

struct CellRecord {
  std::shared_ptr<Cell> cell;
  ValueId initial = no_value;   // Its value when a run starts.
  ValueId assigned = no_value;  // What a run leaves in it.
  bool is_nested = false;       // Whether it came with a Graph that was called while recording.

  /// Whether it is what a stream carries from call to call.
  bool is_running_state() const { return assigned != no_value && cell->kind == CellKind::state; }
};

/// A recording as flat lists. Every value comes after all that it depends on.
struct GraphData {
  std::vector<ValueRecord> values;
  std::vector<Instruction> instructions;
  std::vector<ValueId> placeholders;
  std::vector<CellRecord> cells;
  std::vector<Tensor> constants;
  /// What a body or a compiled function gives. A Graph has `outputs` instead.
  std::vector<ValueId> results;
  int nesting = 0;          // The levels of bodies within it.
  bool has_effect = false;  // Whether any op has, in those too.

  /// One for each value, once the recording has become a Graph.
  std::vector<std::string> names;
  /// Every name, including the further ones of a value that has several.
  std::unordered_map<std::string, ValueId> by_name;
  std::vector<std::string> outputs;

  ValueId add_placeholder(Spec spec);
  ValueId add_constant(Tensor value);
  /// Adds the cell and its initial value.
  int add_cell(std::shared_ptr<Cell> cell);
  ValueId add_read(int cell, ValueId assigned);
  /// Checks the instruction by its op's shape rule, and adds it with its results.
  const Instruction& add_instruction(Instruction instruction);

  /// The types of an instruction's results, by its op's shape rule.
  Specs infer(const Instruction& instruction) const;

  /// The cells, by position.
  CellList cell_list() const;
  /// The results, and then the values that are assigned to cells.
  std::vector<ValueId> outliving() const;
  /// `roots`, and then a result of each op that has an effect.
  std::vector<ValueId> with_effects(std::vector<ValueId> roots) const;
  /// For each value, how many times `roots` and what they depend on use it. It is 0 if they do not need the value.
  std::vector<int> count_uses(std::span<const ValueId> roots) const;

  /// For a read of a parameter after an assignment, its first value, to which the gradient of every read goes.
  ValueId anchor_of(const ValueRecord& record) const {
    const bool is_reread = record.assigned != no_value && cells[record.index].cell->kind == CellKind::parameter;
    return is_reread ? cells[record.index].initial : no_value;
  }

  /// Calls `visit` with each value that `value` is computed from.
  template <class Visit> void for_each_dependency(ValueId value, const Visit& visit) const {
    const ValueRecord& record = values[value];
    if (record.assigned != no_value) visit(record.assigned);
    if (anchor_of(record) != no_value) visit(anchor_of(record));
    if (record.source != Source::result) return;
    const Instruction& instruction = instructions[record.index];
    if (value != instruction.first_result) return visit(instruction.first_result);
    for (const ValueId input : instruction.inputs) visit(input);
    for (const DynamicAttribute& attribute : instruction.dynamic) visit(attribute.value);
  }
};

SmallVector<const GraphData*, 2> bodies_of(const Attributes& attributes);

/// Whether a call is never dropped, merged or reordered, for its own sake or for that of an op in its bodies.
bool has_effect(const Op& op, const Attributes& attributes);

/// The bytes of a scalar as a little-endian number.
std::uint64_t scalar_bits(const Tensor& scalar);

/// An instruction as a shape rule sees it, with inputs that are contiguous and have no elements.
class ShapeOnlyCall {
 public:
  /// `first_layout`, if there is one, is that of input 0.
  ShapeOnlyCall(const GraphData& graph, const Instruction& instruction, const Layout* first_layout = nullptr);
  ShapeOnlyCall(const ShapeOnlyCall&) = delete;
  ShapeOnlyCall& operator=(const ShapeOnlyCall&) = delete;

  Call get() const { return {addresses_, attributes_, false}; }

 private:
  SmallVector<TensorView, 4> views_;
  SmallVector<const TensorView*, 4> addresses_;
  const Attributes& attributes_;
};

}  // namespace lacuna::detail
