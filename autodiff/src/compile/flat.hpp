#pragma once

#include <unordered_map>

#include "autodiff/src/ir/graph_data.hpp"
#include "ops/src/flat/flat_program.hpp"

namespace lacuna::detail {

/// Adds instructions on small values to a flat program.
class FlatLowering {
 public:
  using Value = kernels::FlatProgram::Value;

  enum class Sums : std::uint8_t {
    as_eager,  ///< Products and sums of more than two terms go to their kernels, and so round as in eager code.
    quickest,
  };

  FlatLowering(const GraphData& graph, kernels::FlatProgram& program, Sums sums)
      : graph_(graph), program_(program), sums_(sums) {}

  /// The value's first element is at the port's address, and the others lie by the strides of `layout`.
  void load(ValueId value, int port, const Layout& layout);
  /// The value is a layout of the buffer of `root`, which is a constant or is in the program.
  void define_view(ValueId value, ValueId root, const Layout& layout);
  /// Its inputs are constants or are in the program.
  void add(const Instruction& instruction);

  bool has(ValueId value) const { return values_.contains(value); }
  const Value& operator[](ValueId value);

 private:
  std::optional<Value> as_view(const Instruction& instruction);
  Value as_map(const Instruction& instruction);
  std::optional<Value> as_sums(const Instruction& instruction);
  void add_call(const Instruction& instruction);

  const GraphData& graph_;
  kernels::FlatProgram& program_;
  Sums sums_;
  std::unordered_map<ValueId, Value> values_;
};

}  // namespace lacuna::detail
