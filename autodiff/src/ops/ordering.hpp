#pragma once

#include "autodiff/src/ir/attributes.hpp"

namespace lacuna::detail {

/// The attributes of argsort.
struct SortOrder {
  std::int64_t axis = -1;
  bool descending = false;
  Integers count = {};  // How many positions to give, or an empty list for all.
  Fields fields() { return {{"axis", &axis}, {"descending", &descending}, {"count", &count}}; }
};

}  // namespace lacuna::detail
