#pragma once

#include <vector>

#include <memory>
#include "interop/src/import/model.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/random.hpp"

namespace lacuna::interop::importing {

/// A list of tensors. It is kept as runs, each of which stacks neighbours of one shape along a new first axis.
struct Sequence {
  std::vector<Var> runs;
  /// In a loop's body, this tells which of the loop's sequences comes before the runs. It is null elsewhere.
  const void* head = nullptr;
};

/// A value of the graph, with what is known of its entries before any run. See folding.hpp.
struct Value {
  Var var;
  /// The entries, which mean nothing at the gaps. It has no value if none is known.
  Tensor known = {};
  /// Booleans that mark the entries that are not known. It has no value if all are, or none.
  Tensor gaps = {};
  /// The type that the dtype stands in for, if any.
  const NarrowType* narrow = nullptr;
  /// A value that is a sequence has this and no `var`.
  std::shared_ptr<const Sequence> sequence = nullptr;

  bool exists() const { return var.has_value() || sequence != nullptr; }
  bool is_constant() const { return known.has_value() && !gaps.has_value(); }
};

/// Sizes, axes or bounds as i64 scalars, of which those that are known before a run are constants.
using Entries = std::vector<Var>;

/// What a node can ask of the model that is being recorded.
class Surroundings {
 public:
  /// Records the nodes of a subgraph here, and gives its outputs.
  virtual std::vector<Value> record(const Subgraph& graph, std::vector<Value> arguments) = 0;
  /// The node's own generator, which is made on first use.
  virtual Rng& generator(const NodeRecord& node, std::optional<std::uint64_t> seed) = 0;
  virtual const Limits& limits() const = 0;

  /// Inside a loop, the steps that the outermost one and those within it have come to. It has no value elsewhere.
  Var loop_steps;

 protected:
  ~Surroundings() = default;
};

/// One node, as its converter sees it. What is missing or of the wrong kind is an Error.
class Node {
 public:
  Node(const NodeRecord& record, std::vector<Value> inputs, std::int64_t opset, Budget& budget,
       Surroundings* surroundings = nullptr)
      : record_(record), inputs_(std::move(inputs)), opset_(opset), budget_(budget), surroundings_(surroundings) {}

  /// The node with other inputs, for an op that is another one on prepared operands.
  Node with_inputs(const std::vector<Var>& inputs) const;

  std::int64_t opset() const { return opset_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(record_.outputs.size()); }
  bool wants_output(int output) const { return output < output_count() && !record_.outputs[output].empty(); }

  bool has_input(int input) const { return input < input_count() && inputs_[input].exists(); }
  /// An input that is a tensor.
  const Value& value(int input) const;
  /// An input that is a tensor or a sequence.
  const Value& any_value(int input) const;
  const Var& operator[](int input) const { return value(input).var; }
  /// It has no value if the input is omitted.
  Var optional(int input) const { return has_input(input) ? value(input).var : Var(); }
  std::vector<Var> inputs() const;
  /// An input for which other dtypes than f32 and f64 are unsupported.
  const Var& floating(int input) const;
  /// An input of one element, with rank 0. It is a constant if it is known.
  Var scalar(int input) const;
  /// Whether every entry of an input is known before a run.
  bool is_known(int input) const { return value(input).is_constant(); }
  /// An input for which it is unsupported to be known only at run time. `what` is such as "an axis".
  Tensor constant(int input, std::string_view what) const;
  /// An input that is one integer or a list of them.
  Entries entries(int input) const;
  /// A list that some versions of the op give as an attribute, and others as an input. It is empty if it is neither.
  Entries entries(int input, std::string_view attribute) const;
  /// An input that is a matrix of two columns, as those columns.
  std::pair<Entries, Entries> pairs(int input) const;
  /// An input that is one axis, which must be a constant.
  int axis(int input) const;

  bool has(std::string_view name) const { return record_.attributes.contains(name); }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = std::nullopt) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  /// An integer that is no larger than a rank can be.
  int axis(std::string_view name, std::optional<std::int64_t> otherwise = std::nullopt) const;
  Dims integers(std::string_view name, const Dims& otherwise = {}) const;
  double real(std::string_view name, double otherwise) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> otherwise = std::nullopt) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = std::nullopt) const;
  const Attribute& attribute(std::string_view name) const;
  const Subgraph& graph(std::string_view name) const;

  /// A node that has used these is not run while loading.
  Surroundings& surroundings() const;
  bool has_used_surroundings() const { return has_used_surroundings_; }
  /// Seeded by the attribute "seed", or else by its place among the model's generators.
  Rng& generator() const;

  /// Charges a tensor that an op will make from sizes alone, which it does at once if they are known.
  void reserve(const Entries& sizes, DType dtype) const;
  bool has_reserved() const { return has_reserved_; }
  /// Charges ops that the node stands for, if their number is one that the file gives.
  void reserve_ops(std::int64_t count) const { budget_.charge_items(count, "nodes and parts of nodes"); }

  /// Throws UnsupportedError. `what` follows the op's name, as "with 3 spatial axes" does.
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  Entries all_entries(int input) const;

  const NodeRecord& record_;
  std::vector<Value> inputs_;
  std::int64_t opset_;
  Budget& budget_;
  Surroundings* surroundings_;
  mutable bool has_reserved_ = false;
  mutable bool has_used_surroundings_ = false;
};

}  // namespace lacuna::interop::importing
