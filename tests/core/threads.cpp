#include <atomic>
#include <cfenv>
#include <thread>
#include <vector>

#include "core/src/fail.hpp"
#include "core/src/parallel.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using detail::parallel_for;
using detail::parallel_threshold;

// The results of `probe` on each of two threads.
template <class Probe> auto on_two_threads(const Probe& probe) {
  std::array<decltype(probe()), 2> results{};
  with_threads(2, [&] {
    parallel_for(2, parallel_threshold, [&](std::int64_t begin, std::int64_t) { results.at(begin) = probe(); });
  });
  return results;
}

int range_count(std::int64_t count, std::int64_t cost) {
  std::atomic<int> ranges = 0;
  parallel_for(count, cost, [&](std::int64_t, std::int64_t) { ++ranges; });
  return ranges;
}

TEST_CASE("the thread count can be set within its limits") {
  CHECK(with_threads(3, num_threads) == 3);
  CHECK_FAILS("set_num_threads: 0 is not from 1 to 1024", set_num_threads(0));
  CHECK_FAILS("1025", set_num_threads(1025));
}

TEST_CASE("ranges cover every index once") {
  for (const int threads : {1, 2, 3}) {
    for (const int count : {0, 1, 2, 7, 1000}) {
      std::vector<int> visits(count);
      const auto visit = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) ++visits[i];
      };
      with_threads(threads, [&] { parallel_for(count, parallel_threshold, visit); });
      CHECK(visits == std::vector(count, 1));
    }
  }
}

TEST_CASE("only large work is split, and only once") {
  CHECK(with_threads(2, [] { return range_count(1000, 1); }) == 1);
  CHECK(with_threads(2, [] { return range_count(1000, parallel_threshold); }) == 2);
  CHECK(on_two_threads([] { return range_count(1000, parallel_threshold); }) == std::array{1, 1});
  const auto ids = on_two_threads(std::this_thread::get_id);
  CHECK(ids[0] != ids[1]);
}

TEST_CASE("the error of the earliest range reaches the caller") {
  const auto fail_from = [](std::int64_t first) {
    parallel_for(3, parallel_threshold, [first](std::int64_t begin, std::int64_t) {
      if (begin >= first) detail::fail("range {}", begin);
    });
  };
  CHECK_FAILS("range 0", with_threads(3, [&] { fail_from(0); }));
  CHECK_FAILS("range 1", with_threads(3, [&] { fail_from(1); }));
}

TEST_CASE("workers round as the caller does") {
  const auto mode = [] { return std::fegetround(); };
  CHECK(on_two_threads(mode) == std::array{FE_TONEAREST, FE_TONEAREST});
  std::fesetround(FE_UPWARD);
  CHECK(on_two_threads(mode) == std::array{FE_UPWARD, FE_UPWARD});
  CHECK(mode() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace lacuna::test
