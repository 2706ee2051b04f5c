#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList linalg_ops() { return {}; }

}  // namespace lacuna::detail
