#include "interop/src/onnx_export/node.hpp"

#include "autodiff/src/engine/recording.hpp"

namespace lacuna::interop::onnx_export {
namespace {

struct NodeCode {
  detail::Code node;
  detail::Fields fields() { return {{"node", &node}}; }
};

const Node& node_in(const detail::Attributes& attributes) {
  return *static_cast<const Node*>(attributes.as<NodeCode>().node.get());
}

constexpr detail::Op node_op{
    .name = "onnx_node",
    .inputs = {0, detail::Arity::unlimited},
    .attributes = detail::defaults<NodeCode>,
    .infer = [](const detail::Call& call, detail::Specs& results) { results = node_in(call.attributes).results; },
};

}  // namespace

VarList record(Node node, const std::vector<Var>& inputs, std::span<const Var> captures) {
  detail::Inputs given{};
  for (const Var& input : inputs) {
    node.given.push_back(input.has_value());
    if (input.has_value()) given.push_back(input);
  }
  for (const Var& capture : captures) given.push_back(capture);
  const NodeCode attributes{std::make_shared<const Node>(std::move(node))};
  // Not through `apply`, which would try to compute a node whose inputs are constants.
  return detail::Recording::current().add(node_op, given, attributes);
}

Var node(std::string type, const std::vector<Var>& inputs, Spec result, std::vector<NodeAttribute> attributes) {
  return record({std::move(type), {std::move(result)}, std::move(attributes)}, inputs)[0];
}

const Node* node_of(const detail::Op& op, const detail::Attributes& attributes) {
  return &op == &node_op ? &node_in(attributes) : nullptr;
}

}  // namespace lacuna::interop::onnx_export
