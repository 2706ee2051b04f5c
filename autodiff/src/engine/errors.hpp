#pragma once

#include <string>

#include "autodiff/src/engine/op.hpp"

namespace lacuna::detail {

/// Throws the Error that is being handled again, as the same kind, with `subject` and a colon in front.
[[noreturn]] void rethrow_about(const std::string& subject);

/// Throws unless the op takes that many inputs and attributes.
void require_arity(const Op& op, int inputs, int attributes);

}  // namespace lacuna::detail
