#include "core/src/forks.hpp"

#include <pthread.h>

#include "core/src/futex.hpp"

namespace lacuna::detail {
namespace {

std::atomic<std::uint32_t> generation{1};

// Before the host's static objects, whose constructors may use the library and fork.
[[gnu::constructor(101)]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++generation; });
}

}  // namespace

std::uint32_t fork_generation() { return generation.load(std::memory_order_relaxed); }

bool ForkSafeMutex::lock() {
  const std::uint32_t held = 2 * fork_generation();
  std::uint32_t seen = 0;
  if (word_.compare_exchange_strong(seen, held, std::memory_order_acquire)) return false;
  while (((seen = word_.exchange(held + 1, std::memory_order_acquire)) & ~1U) == held) sleep_on(word_, held + 1);
  return seen != 0;
}

bool ForkSafeMutex::try_lock() {
  std::uint32_t seen = 0;
  return word_.compare_exchange_strong(seen, 2 * fork_generation(), std::memory_order_acquire);
}

void ForkSafeMutex::unlock() {
  if (word_.exchange(0, std::memory_order_release) % 2 == 1) wake_one(word_);
}

}  // namespace lacuna::detail
