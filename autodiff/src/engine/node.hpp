#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "autodiff/src/engine/apply.hpp"

namespace lacuna::detail {

/// An entry of the tape: one use of an op, or a leaf. A pass keeps its gradients elsewhere, so threads can share nodes.
struct Node : Counted {
  struct Input {
    Var var;  // Always the edge, and the elements too if they were saved.
    Spec spec;
  };
  struct Output {
    Tensor saved;  // Not a Var, which would own this node.
    Spec spec;
  };

  Node(const Op* node_op, Attributes node_attributes);

  bool is_leaf() const { return op == nullptr; }
  /// Drops the saved values and keeps the edges.
  void free_saved();

  const Op* op;
  /// Later nodes have larger numbers, so falling order is an order in which to go backwards.
  std::uint64_t order;
  Attributes attributes;
  SmallVector<Input, 2> inputs;
  SmallVector<Output, 1> outputs;
  std::atomic<bool> freed{false};
  std::string name;  // A parameter's.
  Node* next_to_destroy = nullptr;
};

/// One more owner of a node that has some.
inline NodeHandle share(const Node& node) {
  node.owners.fetch_add(1, std::memory_order_relaxed);
  return NodeHandle(const_cast<Node*>(&node));
}

NodeHandle make_leaf(Spec spec, std::string name = {});

/// Whether `holds` is true of any node that the values come from.
bool any_on_tape(std::span<const Var> values, const std::function<bool(const Node&)>& holds);

/// Puts a node behind the floating-point `results` of an op, with what its gradient rule needs.
void add_to_tape(const Op& op, const Inputs& inputs, const Attributes& attributes, VarList& results);

}  // namespace lacuna::detail
