#pragma once

#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

// The parts of `indexing_ops`, each defined beside its ops.
OpList gather_ops();
OpList selection_ops();
OpList padding_ops();
OpList ordering_ops();
OpList random_ops();
OpList einsum_ops();

}  // namespace lacuna::detail
