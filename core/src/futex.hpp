#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

// Unlike std::atomic's wait and notify, these keep no state in the process that a fork could leave stale.
namespace lacuna::detail {

/// Sleeps if the word is `value`. It may return for no reason.
inline void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

inline void wake_one(std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace lacuna::detail
