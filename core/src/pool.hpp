#pragma once

#include <cstdint>
#include <utility>

#include "lacuna/core/memory.hpp"

namespace lacuna::detail {

// Under AddressSanitizer every block goes back to the system, so that a stale or overrun one is seen.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool pool_reuses_blocks = false;
#elif defined(__has_feature)
inline constexpr bool pool_reuses_blocks = !__has_feature(address_sanitizer);
#else
inline constexpr bool pool_reuses_blocks = true;
#endif

/// The freed blocks that one thread keeps.
struct BlockCache;
BlockCache& own_block_cache();
/// Trades the calling thread's blocks for those of a thread that is not using its own.
void swap_block_caches(BlockCache& other);

/// A kernel's working array: aligned, not initialised, and free of heap calls once the pool is warm.
template <class T> class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(std::int64_t count)
      : bytes_(sizeof(T) * count), data_(count == 0 ? nullptr : static_cast<T*>(pool_allocate(bytes_))) {}
  Scratch(Scratch&& other) noexcept : bytes_(other.bytes_), data_(std::exchange(other.data_, nullptr)) {}
  Scratch& operator=(Scratch other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Scratch() {
    if (data_ != nullptr) pool_free(data_, bytes_);
  }

  T* data() const { return data_; }
  T& operator[](std::int64_t index) const { return data_[index]; }

 private:
  std::size_t bytes_ = 0;
  T* data_ = nullptr;
};

}  // namespace lacuna::detail
