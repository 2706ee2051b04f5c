#pragma once

#include <string_view>
#include <vector>

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

using OpList = std::vector<const Op*>;

// A file that defines ops lists them in one of these. Ops cannot register themselves, since static linking would drop
// the objects that nothing else refers to.
OpList attention_ops();
OpList block_ops();
OpList cache_ops();
OpList check_ops();
OpList control_ops();
OpList convolution_ops();
OpList creation_ops();
OpList cumulation_ops();
OpList custom_ops();
OpList decomposition_ops();
OpList einsum_ops();
OpList elementwise_ops();
OpList gather_ops();
OpList joining_ops();
OpList label_ops();
OpList linalg_ops();
OpList norm_ops();
OpList ordering_ops();
OpList padding_ops();
OpList pooling_ops();
OpList product_ops();
OpList random_ops();
OpList recurrence_ops();
OpList reduction_ops();
OpList root_ops();
OpList selection_ops();
OpList slicing_ops();
OpList softmax_ops();
OpList table_row_ops();
OpList update_ops();
OpList validity_ops();
OpList view_ops();

/// Every op.
const OpList& all_ops();

/// Null if there is no op of that name.
const Op* find_op(std::string_view name);

}  // namespace lacuna::detail
