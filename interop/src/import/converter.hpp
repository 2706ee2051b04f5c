#pragma once

#include <array>
#include <span>

#include "interop/src/import/node.hpp"

namespace lacuna::interop::importing {

/// What an op does with an input. It decides which constants are weights, and what is known before a run.
enum class Role : std::uint8_t {
  absent,   ///< The op takes no such input.
  more,     ///< Any number of further inputs, each like the one before.
  setting,  ///< It steers the op and is never trained: sizes, axes, indices, bounds, conditions.
  sizes,    ///< Only its shape is read.
  moved,    ///< Its entries reach the output, each as it is or as another dtype.
  table,    ///< A weight whose entries are moved, as an embedding's are.
  weight,
  statistic,
  /// An operand of arithmetic. The rest are the terms by which a normalisation that is written out can be told.
  term,
  addend,
  subtrahend,
  factor,
  divisor,
  radicand,
};

/// A function from a node to its output, or to all of them. One that gives Values says all that is known of them.
class Convert {
 public:
  template <class Function> constexpr Convert(Function function) {
    using Given = std::invoke_result_t<Function, const Node&>;
    if constexpr (std::same_as<Given, Var>) {
      one_ = function;
    } else if constexpr (std::same_as<Given, Value>) {
      one_value_ = function;
    } else if constexpr (std::same_as<Given, std::vector<Value>>) {
      several_values_ = function;
    } else {
      several_ = function;
    }
  }

  std::vector<Value> operator()(const Node& node) const;
  bool gives_values() const { return one_value_ != nullptr || several_values_ != nullptr; }

 private:
  Var (*one_)(const Node&) = nullptr;
  std::vector<Var> (*several_)(const Node&) = nullptr;
  Value (*one_value_)(const Node&) = nullptr;
  std::vector<Value> (*several_values_)(const Node&) = nullptr;
};

/// One row of an importer's table.
struct Converter {
  std::string_view op;
  Convert convert;
  std::array<Role, 9> inputs;
  /// Every attribute that is handled, each with the values that are if not all: "axis mode=edge|wrap training=0".
  /// Others are refused before anything is converted, so that they are listed even behind an unsupported op.
  std::string_view attributes = {};

  /// The node's outputs. Unless `convert` says otherwise, they have the narrow type of what they are made from.
  std::vector<Value> outputs_of(const Node& node) const;

  Role role(std::size_t input) const;
  bool has(Role role) const { return std::ranges::find(inputs, role) != inputs.end(); }
  /// Adds the node's attributes that are not handled to `refusals`, and says whether there were none.
  bool accepts(const NodeRecord& node, Refusals& refusals) const;
};

using Family = std::span<const Converter>;

/// The ops that have the same name and meaning in every format.
Family common_converters();

}  // namespace lacuna::interop::importing
