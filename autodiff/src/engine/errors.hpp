#pragma once

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

/// Throws unless the op takes that many inputs and attributes.
void require_arity(const Op& op, int inputs, int attributes);

}  // namespace lacuna::detail
