#pragma once

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

extern const Op shape_of_op;

}  // namespace lacuna::detail
