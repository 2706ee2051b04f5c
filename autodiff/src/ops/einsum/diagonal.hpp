#pragma once

#include "autodiff/src/ir/attributes.hpp"

namespace lacuna::detail {

/// The attributes of diagonal: its two axes.
struct Diagonal {
  std::int64_t first = 0;
  std::int64_t second = 1;
  Fields fields() { return {{"first", &first}, {"second", &second}}; }
};

}  // namespace lacuna::detail
