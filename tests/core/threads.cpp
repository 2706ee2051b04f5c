#include <pthread.h>

#include <atomic>
#include <bit>
#include <cfenv>
#include <csignal>
#include <future>
#include <latch>
#include <mutex>
#include <thread>
#include <vector>

#include "core/src/fail.hpp"
#include "core/src/forks.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/thread_count.hpp"

namespace {

bool host_is_parallel = false;

}  // namespace

// As a host's OpenMP has it.
extern "C" int omp_in_parallel() { return host_is_parallel ? 1 : 0; }

namespace lacuna::test {
namespace {

using detail::parallel_for;
using detail::parallel_threshold;

// The results of `probe` on each of two threads.
template <class Probe> auto on_two_threads(const Probe& probe) {
  std::array<decltype(probe()), 2> results{};
  std::latch both_began(2);
  with_threads(2, [&] {
    parallel_for(2, parallel_threshold, [&](std::int64_t begin, std::int64_t) {
      both_began.arrive_and_wait();
      results.at(begin) = probe();
    });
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

TEST_CASE("the caller does the share of a worker thread that is held up, with that worker's memory") {
  static std::atomic<bool> is_held;
  const auto scratch_address = [] { return std::bit_cast<std::uintptr_t>(detail::Scratch<float>(1000).data()); };
  const pthread_t worker = on_two_threads(pthread_self)[1];
  const std::uintptr_t workers_block = on_two_threads(scratch_address)[1];
  // One of the few signals that a worker takes.
  const auto usual = std::signal(SIGSYS, [](int) {
    for (is_held = true; is_held;) sched_yield();
  });
  pthread_kill(worker, SIGSYS);
  while (!is_held) std::this_thread::yield();

  std::array<std::uintptr_t, 2> blocks{};
  const auto share = [&](std::int64_t begin, std::int64_t) {
    blocks.at(begin) = scratch_address();
    if (begin == 1) detail::fail("the second share");
  };
  CHECK_FAILS("the second share", with_threads(2, [&] { parallel_for(2, parallel_threshold, share); }));
  CHECK((blocks[1] == workers_block || !detail::pool_reuses_blocks));
  is_held = false;
  CHECK(pthread_equal(on_two_threads(pthread_self)[1], worker));
  std::signal(SIGSYS, usual);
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

TEST_CASE("workers leave the host's signals to the host's threads") {
  const auto blocks = [](int signal) {
    return on_two_threads([signal] {
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      return sigismember(&blocked, signal) == 1;
    });
  };
  CHECK(blocks(SIGTERM) == std::array{false, true});
  CHECK(blocks(SIGSEGV) == std::array{false, false});
}

TEST_CASE("work within a parallel region of the host's is not split") {
  host_is_parallel = true;
  CHECK(with_threads(2, [] { return range_count(1000, parallel_threshold); }) == 1);
  host_is_parallel = false;
}

TEST_CASE("work runs on the threads that can start, and on more once they can") {
  const auto ranges_on = [](int threads) {
    std::atomic<int> ranges = 0;
    std::atomic<std::int64_t> covered = 0;
    with_threads(threads, [&] {
      parallel_for(1000, parallel_threshold, [&](std::int64_t begin, std::int64_t end) {
        ++ranges;
        covered += end - begin;
      });
    });
    return covered == 1000 ? ranges.load() : -1;
  };
  const auto without_new_threads = [&](int threads) {
    pthread_attr_t settings;
    pthread_getattr_default_np(&settings);
    std::size_t usual = 0;
    pthread_attr_getstacksize(&settings, &usual);
    pthread_attr_setstacksize(&settings, std::size_t{1} << 60);
    pthread_setattr_default_np(&settings);
    const int ranges = ranges_on(threads);
    pthread_attr_setstacksize(&settings, usual);
    pthread_setattr_default_np(&settings);
    pthread_attr_destroy(&settings);
    return ranges;
  };
  // On a new thread, which has no workers yet.
  const auto attempts = [&] {
    return std::array{without_new_threads(4), ranges_on(2), without_new_threads(4), ranges_on(4)};
  };
  CHECK(std::async(std::launch::async, attempts).get() == std::array{1, 2, 2, 4});
}

TEST_CASE("threads of the host split work at once, and take turns at a mutex") {
  detail::ForkSafeMutex mutex;
  int ranges = 0;
  with_threads(2, [&] {
    std::vector<std::jthread> hosts(3);
    for (std::jthread& host : hosts) {
      host = std::jthread([&] {
        for (int round = 0; round < 200; ++round) {
          parallel_for(2, parallel_threshold, [&](std::int64_t, std::int64_t) {
            const std::scoped_lock lock(mutex);
            const int before = ranges;
            std::this_thread::yield();
            ranges = before + 1;
          });
        }
      });
    }
  });
  CHECK(ranges == 3 * 200 * 2);
}

}  // namespace
}  // namespace lacuna::test
