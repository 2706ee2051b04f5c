#include "lacuna/core/memory.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <memory>
#include <new>
#include <utility>

#include "core/src/fail.hpp"
#include "core/src/lasting.hpp"
#include "core/src/pool.hpp"
#include "core/src/team.hpp"

namespace lacuna {
namespace {

using detail::storage_alignment;

// The most that one thread keeps. Reaching it empties the cache, so sizes that are no longer used cannot clog it.
constexpr std::size_t cache_limit = std::size_t{1} << 30;
constexpr std::size_t linear_limit = 8 * storage_alignment;
constexpr int class_count = 96;

struct SizeClass {
  int index;
  std::size_t bytes;
};

// Multiples of 64 bytes up to 512, then four sizes to each doubling, which wastes at most a fifth of a block.
SizeClass size_class(std::size_t bytes) {
  const std::size_t last = bytes == 0 ? 0 : bytes - 1;
  if (bytes <= linear_limit) return {static_cast<int>(last / storage_alignment), (last | (storage_alignment - 1)) + 1};
  const int shift = static_cast<int>(std::bit_width(last)) - 3;
  const std::size_t quarters = last >> shift;
  return {4 * (shift - 6) + static_cast<int>(quarters), (quarters + 1) << shift};
}

}  // namespace

// Trivially destructible, so it can still be reached while static Tensors are destroyed.
struct detail::BlockCache {
  struct FreeBlock {
    FreeBlock* next;
  };

  struct Bin {
    FreeBlock* head;
    // A thread keeps no more blocks than it has asked for, so one that only frees other threads' tensors hoards
    // nothing.
    std::size_t room;
  };

  std::array<Bin, class_count> bins;
  std::size_t bytes;
  bool closed;
};

namespace {

using Bin = detail::BlockCache::Bin;

constinit thread_local detail::BlockCache cache{};

struct CacheCloser {
  ~CacheCloser() {
    release_cached_memory();
    cache = {.bins = {}, .bytes = 0, .closed = true};
  }
};

void system_free(void* block) { ::operator delete (block, std::align_val_t{storage_alignment}); }

// A pass over megabytes of small pages spends much of its time in translating addresses.
void* in_huge_pages(void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  void* first = block;
  if (std::align(huge_page, huge_page, first, bytes) != nullptr)
    madvise(first, bytes - bytes % huge_page, MADV_HUGEPAGE);
#endif
  return block;
}

// For when there is no memory even for a message, which a copy shares. So it is made as the program starts.
const Error& spare_error() {
  return detail::lasting([] { return Error("out of memory"); });
}
[[gnu::constructor]] void make_spare_error() { spare_error(); }

[[gnu::noinline]] void* system_allocate(std::size_t bytes) {
  // A worker empties its own cache, since glibc aborts if it has no memory to note a thread's destructor.
  if (!detail::is_worker()) {
    thread_local const CacheCloser closer;
  }
  const auto attempt = [bytes] { return ::operator new (bytes, std::align_val_t{storage_alignment}, std::nothrow); };
  if (void* block = attempt()) return in_huge_pages(block, bytes);
  release_cached_memory();
  if (void* block = attempt()) return in_huge_pages(block, bytes);
  try {
    detail::fail("out of memory: cannot allocate {} bytes", bytes);
  } catch (const std::bad_alloc&) {
    throw Error(spare_error());
  }
}

bool is_pooled(std::size_t bytes) { return detail::pool_reuses_blocks && bytes <= cache_limit; }

}  // namespace

void release_cached_memory() noexcept {
  for (Bin& bin : cache.bins) {
    while (bin.head != nullptr) system_free(std::exchange(bin.head, bin.head->next));
  }
  cache.bytes = 0;
}

detail::BlockCache& detail::own_block_cache() { return cache; }

void detail::swap_block_caches(BlockCache& other) { std::swap(cache, other); }

void* detail::pool_allocate(std::size_t bytes) {
  if (!is_pooled(bytes)) return system_allocate(bytes);
  const SizeClass size = size_class(bytes);
  Bin& bin = cache.bins[size.index];
  if (!cache.closed) ++bin.room;
  if (bin.head == nullptr) return system_allocate(size.bytes);
  cache.bytes -= size.bytes;
  return std::exchange(bin.head, bin.head->next);
}

void detail::pool_free(void* block, std::size_t bytes) noexcept {
  if (!is_pooled(bytes)) return system_free(block);
  const SizeClass size = size_class(bytes);
  Bin& bin = cache.bins[size.index];
  if (bin.room == 0) return system_free(block);
  if (cache.bytes + size.bytes > cache_limit) release_cached_memory();
  --bin.room;
  cache.bytes += size.bytes;
  bin.head = new (block) BlockCache::FreeBlock{bin.head};
}

}  // namespace lacuna
