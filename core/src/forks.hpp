#pragma once

#include <atomic>
#include <cstdint>

// A forked child has all of its parent's memory, but only the thread that called fork.
namespace lacuna::detail {

/// A number above 0 that differs between a process and each of its ancestors. What was made under another belongs to
/// an ancestor.
std::uint32_t fork_generation();

/// A mutex that a child finds free, even if a thread of its parent held it at the fork.
class ForkSafeMutex {
 public:
  /// Whether it was taken from such a thread, whose work may be half done.
  bool lock();
  /// Takes it only if it is free.
  bool try_lock();
  void unlock();

 private:
  // 0 if free, or else twice the holder's generation, plus 1 if a thread may be asleep on it.
  std::atomic<std::uint32_t> word_{0};
};

}  // namespace lacuna::detail
