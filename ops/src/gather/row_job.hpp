#pragma once

#include "ops/src/gather/row_map.hpp"

namespace lacuna::kernels {

/// One thread's share: the list's rows [begin, end), where they pair with rows [low, high) of their table.
struct RowJob {
  const RowMap& map;
  DType dtype;
  const std::byte* source;
  std::byte* target;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t low = 0;
  std::int64_t high = map.height;
};

}  // namespace lacuna::kernels
