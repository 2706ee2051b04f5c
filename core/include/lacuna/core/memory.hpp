#pragma once

#include <cstddef>

namespace lacuna {

/// Gives back to the system the freed blocks that the calling thread keeps for reuse, which are at most 1 GiB.
void release_cached_memory() noexcept;

namespace detail {

inline constexpr std::size_t storage_alignment = 64;

/// An aligned block from the calling thread's pool. Throws Error when memory has run out.
void* pool_allocate(std::size_t bytes);
/// Returns a block, from any thread, with the size that it was asked for.
void pool_free(void* block, std::size_t bytes) noexcept;

}  // namespace detail
}  // namespace lacuna
