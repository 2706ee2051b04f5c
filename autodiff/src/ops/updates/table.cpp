#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList update_ops() { return {}; }

}  // namespace lacuna::detail
