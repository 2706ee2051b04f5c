#pragma once

#include "autodiff/src/ir/op.hpp"

namespace lacuna::detail {

/// The attributes of iota, which gives 0, 1, 2 and so on.
struct Iota {
  Integers count;
  Fields fields() { return {{"count", &count}}; }
};

extern const Op shape_of_op;

}  // namespace lacuna::detail
