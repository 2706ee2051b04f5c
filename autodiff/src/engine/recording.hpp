#pragma once

#include <map>
#include <tuple>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// While one is alive, this thread's ops on placeholders and cells are noted and not computed. Ops on constants alone
/// are still computed, which folds them.
class Recording {
 public:
  enum class Scope : std::uint8_t {
    /// It sees no value of any other recording.
    whole,
    /// It lies within the current recording, or within eager code, and what it uses from there becomes a placeholder.
    body,
    /// The same, but simple ops that do not depend on its own values happen outside, once.
    loop_body,
  };

  explicit Recording(Scope scope = Scope::whole);

  /// The innermost recording. Throws if there is none, which means that a recorded Var has outlived its own.
  static Recording& current();
  /// The recording that must note this call, or null if it is to be computed now.
  static Recording* taker_of(const Op& op, const Inputs& inputs, const Attributes& attributes);

  GraphData& data() { return data_; }
  /// What the placeholders of a body stand for, after those that were asked for.
  const VarList& captures() const { return captures_; }
  /// Gives up the graph.
  GraphData finish(std::span<const Var> results);

  Var placeholder(Spec spec);
  VarList add(const Op& op, const Inputs& inputs, const Attributes& attributes);
  Tensor read(const std::shared_ptr<Cell>& cell);
  void write(const std::shared_ptr<Cell>& cell, const Var& value);
  /// Marks the cells that came with a call of `graph`.
  void note_nested(const GraphData& graph);
  /// Throws for an assigned cell that nothing else holds. Eager code would start it afresh on each call.
  void refuse_local_cells() const;

  /// The value that x stands for, which for a constant or a capture is added on first use.
  ValueId value_of(const Var& x);
  Tensor symbol_for(ValueId value) const;
  /// A constant as a value that no equal constant shares.
  Var own_constant(const Var& x);
  /// What is known already of a recorded integer list: the fixed extents, if it is a `shape_of`.
  Dims known_numbers(const Var& list);

 private:
  bool owns(const Var& x) const;
  Recording& owner_of(const Var& symbolic);
  ValueId capture(const Var& x);
  ValueId add_constant(const Tensor& value);
  int cell_position(const std::shared_ptr<Cell>& cell);

  std::uint64_t id_;
  Scope scope_;
  Recording* outer_;  // Null for a whole recording, and for a body in eager code.
  GraphData data_;
  std::unordered_map<const void*, ValueId> constants_;
  std::map<std::pair<DType, std::uint64_t>, ValueId> scalars_;  // By their bits.
  std::vector<Tensor> borrowed_;  // Kept alive, so that their addresses stay theirs in `constants_`.
  VarList captures_;
  // By symbol or tensor, and by place on the tape.
  std::map<std::tuple<std::uint64_t, const void*, const Node*, int>, ValueId> captured_;
  std::unordered_map<const Cell*, int> cells_;
  std::vector<ValueId> latest_reads_;  // By cell; none straight after an assignment.
  Override<Recording*> active_;
};

}  // namespace lacuna::detail
