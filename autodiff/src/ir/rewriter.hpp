#pragma once

#include <span>
#include <vector>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// One instruction, with its inputs as a Rewriter has mapped them.
struct Step {
  const Instruction& instruction;
  /// One that is not used again is held by this alone.
  VarList inputs;
  /// With the numbers, or the mapped values, that the dynamic ones wait for.
  Attributes attributes;
  /// How many times each result is used.
  std::span<const int> uses;

  const Op& op() const { return *instruction.op; }
};

/// The one walk over a graph, for running it, copying it and every pass: it maps each value that the roots need to a
/// Var, and lets go of it after its last use. A derived class says what an instruction and a read of a cell become.
class Rewriter {
 public:
  Rewriter(const GraphData& graph, std::vector<ValueId> roots);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Takes an argument for each placeholder, which may have no value if it is not needed, and gives the roots. It may
  /// be called again.
  VarList run(VarList arguments);

  const GraphData& graph() const { return graph_; }
  bool needs(ValueId value) const { return uses_[value] > 0; }

 protected:
  /// A result that is not used may have no value.
  virtual VarList emit(Step& step) = 0;
  /// A cell's value at the start, by its position in `cells`.
  virtual Var read(int cell);
  /// A read after an assignment. `initial` is what `read` gave, if the cell is a parameter.
  virtual Var reread(const Var& assigned, const Var& /*initial*/) { return assigned; }
  /// Sees each value once it is mapped, and may replace it.
  virtual void mapped(ValueId /*value*/, Var& /*var*/) {}

 private:
  Var use(ValueId value);
  void keep(ValueId value, Var var);
  Attributes resolved(const Instruction& instruction);
  void map_results(const Instruction& instruction);

  const GraphData& graph_;
  std::vector<ValueId> roots_;
  std::vector<ValueId> order_;  // The needed values, with an instruction's first result standing for all.
  std::vector<int> uses_;
  std::vector<int> uses_left_;
  std::vector<Var> values_;
};

}  // namespace lacuna::detail
