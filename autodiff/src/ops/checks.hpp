#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/var.hpp"

namespace lacuna::detail {

/// What a function that is written in other ops needs of its values. Saved graphs hold the numbers, so add at the end.
enum class Requirement : std::uint8_t {
  times_in_order,
  segment_in_range,
  root_found,
  time_reached,
  steps_within_limit,
  known_category,
  label_not_blank,
  alignment_exists
};

/// x, once every entry of `holds` is known to be true. Otherwise it throws the requirement's message, with the entries
/// of `first` and `second` at that place, which broadcast to `holds`. A recording checks it whenever x is used.
Var checked(const Var& x, Requirement requirement, const Var& holds, const Var& first, const Var& second);

/// That of a use of the op "checked", whose inputs are (x, holds, first, second).
Requirement requirement_in(const Attributes& attributes);

}  // namespace lacuna::detail
