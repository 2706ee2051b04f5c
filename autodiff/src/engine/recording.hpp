#pragma once

#include <map>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// While one is alive, this thread's ops on placeholders and cells are noted and not computed. Ops on constants alone
/// are still computed, which folds them.
class Recording {
 public:
  Recording();

  /// The innermost recording. Throws if there is none, which means that a recorded Var has outlived its own.
  static Recording& current();

  GraphData& data() { return data_; }

  Var placeholder(Spec spec);
  VarList add(const Op& op, const Inputs& inputs, const Attributes& attributes);
  Tensor read(const std::shared_ptr<Cell>& cell);
  void write(const std::shared_ptr<Cell>& cell, const Var& value);
  /// Marks the cells that came with a call of `graph`.
  void note_nested(const GraphData& graph);

  /// The value that x stands for, which for a constant is added on first use.
  ValueId value_of(const Var& x);

  /// A constant as a value that no equal constant shares.
  Var own_constant(const Var& x);

  /// What is known already of a recorded integer list: the fixed extents, if it is a `shape_of`.
  Dims known_numbers(const Var& list);

 private:
  ValueId add_constant(const Tensor& value);
  Tensor symbol_for(ValueId value) const;
  int cell_position(const std::shared_ptr<Cell>& cell);

  std::uint64_t id_;
  GraphData data_;
  std::unordered_map<const void*, ValueId> constants_;
  std::map<std::pair<DType, std::uint64_t>, ValueId> scalars_;  // By their bits.
  std::vector<Tensor> borrowed_;  // Kept alive, so that their addresses stay theirs in `constants_`.
  std::unordered_map<const Cell*, int> cells_;
  std::vector<ValueId> latest_reads_;  // By cell; none straight after an assignment.
  Override<Recording*> active_;
};

}  // namespace lacuna::detail
