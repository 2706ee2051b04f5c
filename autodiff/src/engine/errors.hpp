#pragma once

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

/// Throws unless the op takes that many inputs.
void require_arity(const Op& op, int inputs);

}  // namespace lacuna::detail
