#pragma once

#include "autodiff/src/ops/table.hpp"

namespace lacuna::detail {

OpList block_ops();
OpList convolution_ops();
OpList pooling_ops();
OpList validity_ops();

}  // namespace lacuna::detail
