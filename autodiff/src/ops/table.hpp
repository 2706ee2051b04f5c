#pragma once

#include <string_view>
#include <vector>

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

using OpList = std::vector<const Op*>;

// One list for each family, defined beside its ops.
OpList elementwise_ops();
OpList view_ops();
OpList slicing_ops();
OpList joining_ops();
OpList creation_ops();
OpList reduction_ops();
OpList product_ops();
OpList check_ops();
OpList indexing_ops();
OpList spatial_ops();
OpList neural_ops();
OpList linalg_ops();
OpList custom_ops();
OpList update_ops();
OpList control_ops();

/// Every op.
const OpList& all_ops();

/// Null if there is no op of that name.
const Op* find_op(std::string_view name);

}  // namespace lacuna::detail
