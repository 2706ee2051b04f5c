#pragma once

#include <optional>

#include "lacuna/autodiff/state.hpp"

namespace lacuna::detail {

/// The present value, or a Var that has none, which is how ops take an absent bias.
inline Var read_optional(const std::optional<Parameter>& parameter) { return parameter ? Var(*parameter) : Var(); }

}  // namespace lacuna::detail
