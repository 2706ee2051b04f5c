#pragma once

#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <atomic>
#include <cstdint>

// A futex keeps no state in the process that a fork could leave stale, as std::atomic's wait and notify may.
namespace lacuna::detail {

/// Sleeps if the word is `value`. It may return for no reason.
inline void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value) {
#ifdef __linux__
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
#else
  word.wait(value);
#endif
}

inline void wake_one(std::atomic<std::uint32_t>& word) {
#ifdef __linux__
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
#else
  word.notify_one();
#endif
}

}  // namespace lacuna::detail
