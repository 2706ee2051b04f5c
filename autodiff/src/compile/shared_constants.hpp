#pragma once

#include <unordered_map>

#include "autodiff/src/ir/graph_data.hpp"

namespace lacuna::detail {

/// The large constants of one function's plans. Each recording folds its constants anew, so equal ones are found by
/// what they hold.
class SharedConstants {
 public:
  /// Replaces the graph's constants by equal ones that earlier graphs brought, and keeps the others for later ones.
  void share(GraphData& graph);

 private:
  Tensor shared(const Tensor& buffer);

  std::unordered_multimap<std::size_t, Tensor> by_hash_;
};

}  // namespace lacuna::detail
