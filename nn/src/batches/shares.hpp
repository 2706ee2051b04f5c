#pragma once

#include "lacuna/core/index.hpp"

namespace lacuna::detail {

/// One of `parts` runs that cover [begin, end) in order, and whose sizes differ by one at most.
inline Slice share_of(std::int64_t begin, std::int64_t end, int part, int parts) {
  return {begin + (end - begin) * part / parts, begin + (end - begin) * (part + 1) / parts};
}

}  // namespace lacuna::detail
