#pragma once

#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna::detail {

/// The attributes of iota, which gives 0, 1, 2 and so on.
struct Iota {
  Integers count;
  Fields fields() { return {{"count", &count}}; }
};

}  // namespace lacuna::detail
