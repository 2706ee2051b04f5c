#pragma once

#include <cstddef>
#include <cstdint>

// The broadcast of a column along rows, as when a point's mask covers its three coordinates.
namespace lacuna::kernels {

/// Whether `spread` takes such rows: very short ones, or those of at least the widest vector.
constexpr bool can_spread(std::int64_t columns, int element_size) {
  return (columns >= 2 && columns <= 4) || columns * element_size >= 64;
}

/// Fills each contiguous row of `to` with one element of the array `from`.
void spread(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns, int element_size);

}  // namespace lacuna::kernels
