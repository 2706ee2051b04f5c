#pragma once

#include <cstddef>
#include <cstdint>

#include "lacuna/core/dtype.hpp"

namespace lacuna::kernels {

/// The associative reductions, on which all others are built. `max` and `min` keep a NaN; on booleans they are
/// "any" and "all".
enum class Fold : std::uint8_t { sum, prod, max, min };

/// Folds one axis of row-major elements on the calling thread, pairwise: [outer, length, width] to [outer, width].
struct FoldJob {
  Fold fold;
  DType dtype;
  const std::byte* source;
  std::byte* target;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t width;
};

void run(const FoldJob& job);

}  // namespace lacuna::kernels
