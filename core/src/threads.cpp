#include "lacuna/core/threads.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "core/src/cores.hpp"
#include "core/src/fail.hpp"
#include "core/src/team.hpp"

// Null unless the host has OpenMP.
extern "C" [[gnu::weak]] int omp_in_parallel();

namespace lacuna {
namespace {

constexpr int max_threads = 1024;
std::atomic<int> chosen_count{0};
std::atomic<int> default_count{0};  // Not a local static, whose guard a fork could leave held.

std::string_view environment(const char* name) {
  const char* setting = std::getenv(name);
  return setting == nullptr ? "" : setting;
}

// 0 if there is none.
int count_from_environment() {
  int count = 0;
  if (const std::string_view own = environment("LACUNA_NUM_THREADS"); !own.empty()) {
    if (std::from_chars(own.begin(), own.end(), count).ptr != own.end() || count < 1 || count > max_threads) {
      detail::fail("LACUNA_NUM_THREADS is \"{}\", which is not a whole number from 1 to {}", own, max_threads);
    }
    return count;
  }
  // It lists a count for each level of nesting. It may be meant for another library, so a bad one is no error.
  std::string_view list = environment("OMP_NUM_THREADS");
  list.remove_prefix(std::min(list.find_first_not_of(" \t"), list.size()));
  const std::string_view first = list.substr(0, list.find_first_of(", \t"));
  return std::from_chars(first.begin(), first.end(), count).ptr == first.end() ? std::max(count, 0) : 0;
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > max_threads) detail::fail("set_num_threads: {} is not from 1 to {}", count, max_threads);
  chosen_count = count;
}

int num_threads() {
  if (const int count = chosen_count.load(std::memory_order_relaxed)) return count;
  if (const int count = default_count.load(std::memory_order_relaxed)) return count;
  const int asked = count_from_environment();
  return default_count = std::min(asked > 0 ? asked : detail::usable_cores(), max_threads);
}

bool detail::thread_count_is_chosen() { return chosen_count != 0 || count_from_environment() != 0; }

void detail::run_in_parallel(std::int64_t count, std::int64_t work, RangeFunction function, const void* body) {
  const auto wanted = static_cast<int>(std::min<std::int64_t>({num_threads(), count, 2 * work / parallel_threshold}));
  // Within a parallel region of the host's, the cores are taken.
  if (wanted <= 1 || (omp_in_parallel != nullptr && omp_in_parallel() != 0)) return function(body, 0, count);
  run_on_team(wanted, count, function, body);
}

}  // namespace lacuna
