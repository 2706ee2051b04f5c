#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList neural_ops() { return {}; }

}  // namespace lacuna::detail
