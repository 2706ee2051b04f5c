#include "autodiff/src/ops/spatial/families.hpp"

namespace lacuna::detail {

OpList spatial_ops() {
  OpList ops;
  for (const OpList& family : {block_ops(), convolution_ops(), pooling_ops(), validity_ops()}) {
    ops.insert(ops.end(), family.begin(), family.end());
  }
  return ops;
}

}  // namespace lacuna::detail
