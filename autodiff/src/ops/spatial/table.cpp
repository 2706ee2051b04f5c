#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList spatial_ops() { return {}; }

}  // namespace lacuna::detail
