#pragma once

#include "autodiff/src/engine/apply.hpp"

namespace lacuna::detail {

/// Throws NonFiniteError, about the op `name`, if `result` has a NaN although no input has, or an infinity although all
/// inputs are finite.
void require_nothing_made(std::string_view name, const Inputs& inputs, const Var& result);

}  // namespace lacuna::detail
