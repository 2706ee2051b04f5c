#pragma once

#include "autodiff/src/ir/op.hpp"
#include "core/src/tensor_access.hpp"

namespace lacuna::detail {

/// The parts of a Var.
struct VarAccess {
  /// While recording, this is a dtype and a shape with no elements.
  static const Tensor& tensor(const Var& x) { return x.tensor_; }
  static Tensor& tensor(Var& x) { return x.tensor_; }
  static const NodeHandle& node(const Var& x) { return x.node_; }
  static NodeHandle& node(Var& x) { return x.node_; }
  static const OriginHandle& origin(const Var& x) { return x.origin_; }
  static OriginHandle& origin(Var& x) { return x.origin_; }
  static int output(const Var& x) { return x.output_; }
  static Var make(Tensor tensor, NodeHandle node, int output) {
    Var x(std::move(tensor));
    x.node_ = std::move(node);
    x.output_ = output;
    return x;
  }
  template <class GradientSet> static auto& entries(GradientSet& gradients) { return gradients.entries_; }
};

/// Whether x stands for a value of a recording, and so has no elements.
inline bool is_symbolic(const Var& x) { return TensorAccess::symbol(VarAccess::tensor(x)) != 0; }

inline Spec spec_of(const Var& x) { return {x.dtype(), x.shape()}; }

}  // namespace lacuna::detail
