#pragma once

#include <limits>

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::detail {

/// Logits less the largest along their last axis. Those of +inf tie at 0, where the difference would be NaN.
template <class X> X below_largest(const X& logits) {
  const X is_infinite = equal(logits, std::numeric_limits<double>::infinity());
  return where(is_infinite, 0, logits) - where(is_infinite, 0, max(detach(logits), -1, {.keep_dims = true}));
}

}  // namespace lacuna::detail
