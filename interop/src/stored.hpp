#pragma once

#include <bit>
#include <functional>

#include "interop/src/reading.hpp"

// Arrays as binary files store them, in more types and byte orders than a Tensor has.
namespace lacuna::interop {

static_assert(std::endian::native == std::endian::little, "the readers and writers assume a little-endian machine");

/// An element type, and the dtype that it is read as.
struct StoredType {
  std::string_view code;  ///< NumPy's letter and size in bytes, such as "f4".
  int size;
  DType dtype;
  /// Converts `count` elements. It is null if they are the dtype's already.
  void (*convert)(const std::byte* from, std::byte* to, std::int64_t count) = nullptr;
};

/// Null if no dtype can hold the type.
const StoredType* find_stored_type(std::string_view code);
const StoredType& stored_type_of(DType dtype);

/// Bytes that are read in order.
struct Source {
  /// Reads exactly so many bytes, or throws.
  std::function<void(void*, std::uint64_t)> read;
  /// No more than this many can be read in all.
  std::uint64_t capacity;
};

/// The most that deflate can make of `bytes`.
constexpr std::uint64_t inflated_at_most(std::uint64_t bytes) { return bytes * 1032; }

/// Reads row-major elements. A shape that the source or the budget has no room for is refused before allocating.
Tensor read_elements(const Source& source, const StoredType& type, std::endian order, const Shape& shape,
                     Budget& budget);

}  // namespace lacuna::interop
