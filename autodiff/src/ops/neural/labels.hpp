#pragma once

#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/masked.hpp"

namespace lacuna::detail {

/// Integer labels as i64. Throws, when it runs, for a valid one outside [0, classes), where there is at least one
/// class.
Masked checked_labels(const Masked& labels, const Integers& classes);

}  // namespace lacuna::detail
