#pragma once

#include <string_view>

#include "autodiff/src/engine/integers.hpp"

// Arithmetic on lists of integers that keeps what is known of them while recording.
namespace lacuna::detail {

Integers joined(const Integers& first, const Integers& second);
Integers picked(const Integers& list, const Dims& positions);
Integers negated(const Integers& list);

/// The list itself. Throws unless it holds one number; `what` names that in the message.
const Integers& require_one(const Integers& list, std::string_view what);

/// As `require_one`, for a number that cannot be negative.
const Integers& require_count(const Integers& list, std::string_view what);

}  // namespace lacuna::detail
