#include "autodiff/src/engine/node.hpp"

#include <algorithm>
#include <unordered_set>
#include <vector>

namespace lacuna::detail {
namespace {

std::atomic<std::uint64_t> next_order{0};

NodeHandle make_node(const Op* op, const Attributes& attributes) {
  return NodeHandle(new (pool_allocate(sizeof(Node))) Node(op, attributes));
}

bool saves_input(const Op& op, const Var& input, int tracked_inputs) {
  // A recorded value costs nothing to keep, and its extents may be needed at run time.
  if (op.gradient == nullptr || has(op.saves, Saves::inputs) || is_symbolic(input)) return true;
  if (has(op.saves, Saves::selectors) && !is_floating(input.dtype())) return true;
  return has(op.saves, Saves::partners) && tracked_inputs > (input.is_tracked() ? 1 : 0);
}

}  // namespace

Node::Node(const Op* node_op, Attributes node_attributes)
    : op(node_op), order(next_order.fetch_add(1, std::memory_order_relaxed)), attributes(std::move(node_attributes)) {}

void Node::free_saved() {
  for (Input& input : inputs) VarAccess::tensor(input.var) = {};
  for (Output& output : outputs) output.saved = {};
}

// Nodes that lose their last owner join a list, so that a long chain does not unwind on the stack.
void destroy_node(Counted* counted) noexcept {
  static constinit thread_local Node* doomed = nullptr;
  static constinit thread_local bool draining = false;
  auto* node = static_cast<Node*>(counted);
  node->next_to_destroy = std::exchange(doomed, node);
  if (std::exchange(draining, true)) return;
  while (doomed != nullptr) {
    node = std::exchange(doomed, doomed->next_to_destroy);
    node->~Node();
    pool_free(node, sizeof(Node));
  }
  draining = false;
}

NodeHandle make_leaf(Spec spec, std::string name) {
  NodeHandle leaf = make_node(nullptr, {});
  leaf->outputs.push_back({{}, std::move(spec)});
  leaf->name = std::move(name);
  return leaf;
}

bool any_on_tape(std::span<const Var> values, const std::function<bool(const Node&)>& holds) {
  std::vector<const Node*> waiting;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Var& x) {
    const Node* node = VarAccess::node(x).get();
    if (node != nullptr && seen.insert(node).second) waiting.push_back(node);
  };
  for (std::ranges::for_each(values, visit); !waiting.empty();) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    if (holds(node)) return true;
    for (const Node::Input& input : node.inputs) visit(input.var);
  }
  return false;
}

void add_to_tape(const Op& op, const Inputs& inputs, const Attributes& attributes, VarList& results) {
  if (std::ranges::none_of(results, [](const Var& result) { return is_floating(result.dtype()); })) return;
  int tracked_inputs = 0;
  for (int i = 0; i < inputs.size(); ++i) tracked_inputs += inputs[i].is_tracked() ? 1 : 0;

  const NodeHandle node = make_node(&op, attributes);
  node->inputs.reserve(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    const Var& input = inputs[i];
    Tensor saved = saves_input(op, input, tracked_inputs) ? VarAccess::tensor(input) : Tensor();
    node->inputs.push_back(
        {VarAccess::make(std::move(saved), VarAccess::node(input), VarAccess::output(input)), spec_of(input)});
  }
  for (int i = 0; i < results.size(); ++i) {
    Var& result = results[i];
    const bool saves = has(op.saves, Saves::outputs) || is_symbolic(result);
    node->outputs.push_back({saves ? VarAccess::tensor(result) : Tensor(), spec_of(result)});
    if (is_floating(result.dtype())) result = VarAccess::make(std::move(VarAccess::tensor(result)), node, i);
  }
}

}  // namespace lacuna::detail
