#include "autodiff/src/ops/table.hpp"

#include "autodiff/src/ops/updates/updates.hpp"

namespace lacuna::detail {

OpList update_ops() { return {&adam_update_op}; }

}  // namespace lacuna::detail
