#include "autodiff/src/ops/table.hpp"

#include "autodiff/src/ops/neural/fused.hpp"

namespace lacuna::detail {

OpList neural_ops() {
  OpList ops;
  for (const OpList& family : {softmax_ops(), label_ops(), norm_ops(), attention_ops(), recurrence_ops()}) {
    ops.insert(ops.end(), family.begin(), family.end());
  }
  return ops;
}

}  // namespace lacuna::detail
