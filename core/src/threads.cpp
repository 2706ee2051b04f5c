#include "lacuna/core/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <mutex>

#include "core/src/fail.hpp"
#include "core/src/parallel.hpp"

namespace lacuna {
namespace {

constexpr int max_threads = 1024;
std::atomic<int> chosen_count{0};

int default_count() {
  const char* setting = std::getenv("LACUNA_NUM_THREADS");
  if (setting == nullptr || *setting == '\0') return std::min(omp_get_num_procs(), max_threads);
  const std::string_view text = setting;
  int count = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), count);
  if (parsed.ptr != text.end() || count < 1 || count > max_threads) {
    detail::fail("LACUNA_NUM_THREADS is \"{}\", which is not a whole number from 1 to {}", text, max_threads);
  }
  return count;
}

// A worker takes the caller's rounding and flushing modes for the job, or bits would depend on who computed them.
class BorrowedFloatingPointMode {
 public:
  explicit BorrowedFloatingPointMode(const femode_t& mode) {
    fegetmode(&own_);
    fesetmode(&mode);
  }
  ~BorrowedFloatingPointMode() { fesetmode(&own_); }

 private:
  femode_t own_{};
};

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > max_threads) detail::fail("set_num_threads: {} is not from 1 to {}", count, max_threads);
  chosen_count = count;
}

int num_threads() {
  if (const int count = chosen_count.load(std::memory_order_relaxed)) return count;
  static const int count = default_count();
  return count;
}

void detail::run_in_parallel(std::int64_t count, std::int64_t work, RangeFunction function, const void* body) {
  const auto wanted = static_cast<int>(std::min<std::int64_t>({num_threads(), count, 2 * work / parallel_threshold}));
  if (wanted <= 1 || omp_in_parallel() != 0) return function(body, 0, count);

  femode_t mode{};
  fegetmode(&mode);
  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::int64_t failed_thread = wanted;
#pragma omp parallel num_threads(wanted)
  {
    const BorrowedFloatingPointMode borrowed(mode);
    const std::int64_t thread = omp_get_thread_num();
    const std::int64_t threads = omp_get_num_threads();
    try {
      function(body, count * thread / threads, count * (thread + 1) / threads);
    } catch (...) {
      const std::lock_guard lock(failure_mutex);
      if (thread < failed_thread) failure = std::current_exception();
      failed_thread = std::min(failed_thread, thread);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lacuna
