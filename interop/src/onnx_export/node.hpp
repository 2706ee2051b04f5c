#pragma once

#include <string>
#include <variant>
#include <vector>

#include "autodiff/src/ir/op.hpp"
#include "interop/src/onnx_export/lower.hpp"

// An ONNX node as an op that can be recorded but not run, so that converters can mix nodes with ordinary ops.
namespace lacuna::interop::onnx_export {

using detail::Spec;
using detail::VarList;

struct NodeAttribute {
  std::string name;
  std::variant<std::int64_t, Dims, std::string> value;
};

/// A graph that is an attribute of a node.
struct Subgraph {
  std::string name;
  /// Its placeholders are its parameters, and then what it reads from outside.
  detail::GraphData body;
  int parameters;
  Lowered lowered;
};

struct Node {
  std::string type;
  detail::Specs results;
  std::vector<NodeAttribute> attributes = {};
  /// For each of ONNX's inputs, whether it is given.
  std::vector<bool> given = {};
  /// Set in a node that stands for what cannot be exported, which matters only if an output needs it.
  std::string refusal = {};
  /// What they read from outside follows the node's own inputs, in their order.
  std::vector<Subgraph> subgraphs = {};
  std::string_view note = {};
};

/// Records a node. An input with no value is an omitted one. `captures` are what its subgraphs read.
VarList record(Node node, const std::vector<Var>& inputs, std::span<const Var> captures = {});

/// Records a node with one result.
Var node(std::string type, const std::vector<Var>& inputs, Spec result, std::vector<NodeAttribute> attributes = {});

/// Null for the attributes of an ordinary op.
const Node* node_of(const detail::Op& op, const detail::Attributes& attributes);

/// ONNX's number for a dtype.
std::int64_t type_code(DType dtype);

/// A result of which only the rank is known.
inline Spec open_spec(DType dtype, int rank) { return {dtype, Dims(rank, any_size)}; }

}  // namespace lacuna::interop::onnx_export
