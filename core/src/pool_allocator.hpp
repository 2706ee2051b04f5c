#pragma once

#include "lacuna/core/memory.hpp"

namespace lacuna::detail {

/// For a standard container that must not call the heap once the pool is warm.
template <class T> struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class Other> PoolAllocator(const PoolAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(pool_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { pool_free(block, count * sizeof(T)); }
  bool operator==(const PoolAllocator&) const = default;
};

}  // namespace lacuna::detail
