#include "tests/support/heap.hpp"

#include <atomic>
#include <cstdlib>
#include <exception>
#include <limits>
#include <new>

namespace {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();
std::atomic<std::int64_t> allocations{0};
std::atomic<std::int64_t> frees{0};
std::atomic<std::int64_t> aligned_blocks_left{unlimited};
std::atomic<std::int64_t> blocks_before_shortage{unlimited};

void* counted(void* block) {
  if (block != nullptr) ++allocations;
  return block;
}

void release(void* block) {
  if (block != nullptr) ++frees;
  std::free(block);
}

void* aligned_block(std::size_t bytes, std::align_val_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, static_cast<std::size_t>(alignment), bytes) == 0 ? block : nullptr;
}

template <class Allocate> void* block_or_throw(const Allocate& allocate) {
  const std::int64_t left = blocks_before_shortage--;
  if (left == 0 || (left < 0 && std::uncaught_exceptions() > 0)) throw std::bad_alloc();
  if (void* block = counted(allocate())) return block;
  throw std::bad_alloc();
}

}  // namespace

void* operator new(std::size_t bytes) {
  return block_or_throw([&] { return std::malloc(bytes); });
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return block_or_throw([&] { return aligned_block(bytes, alignment); });
}
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return counted(std::malloc(bytes)); }
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return aligned_blocks_left-- > 0 ? counted(aligned_block(bytes, alignment)) : nullptr;
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { release(block); }

namespace lacuna::test {

HeapUse heap_use() { return {allocations + frees, allocations - frees}; }

HeapLimit::HeapLimit(std::int64_t aligned_blocks) { aligned_blocks_left = aligned_blocks; }
HeapLimit::~HeapLimit() { aligned_blocks_left = unlimited; }

HeapShortage::HeapShortage(std::int64_t blocks) { blocks_before_shortage = blocks; }
HeapShortage::~HeapShortage() { blocks_before_shortage = unlimited; }

}  // namespace lacuna::test
