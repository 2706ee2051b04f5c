#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList indexing_ops() { return {}; }

}  // namespace lacuna::detail
