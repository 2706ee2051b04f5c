#include "autodiff/src/ops/indexing/ops.hpp"

namespace lacuna::detail {

OpList indexing_ops() {
  OpList all;
  for (const OpList& part :
       {gather_ops(), selection_ops(), padding_ops(), ordering_ops(), random_ops(), einsum_ops()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace lacuna::detail
