#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList custom_ops() { return {}; }

}  // namespace lacuna::detail
