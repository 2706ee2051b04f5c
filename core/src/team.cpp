#include "core/src/team.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "core/src/forks.hpp"
#include "core/src/futex.hpp"
#include "core/src/pool.hpp"

namespace lacuna::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeper takes about 50 microseconds, which is little beside a gap between jobs that is longer than this.
constexpr std::chrono::microseconds spin_time{2000};
// After this a spinning thread offers its core, which the one that it waits for may need.
constexpr std::chrono::microseconds selfish_spin_time{20};
constexpr std::size_t cache_line = 64;

void pause_core() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A thread's rounding and flushing. Where the C library has C23's calls, they skip the slow rest of the environment.
class FloatMode {
 public:
#ifdef FE_DFL_MODE
  void read() { fegetmode(&mode_); }
  void apply() const { fesetmode(&mode_); }

 private:
  femode_t mode_{};
#else
  void read() { std::fegetenv(&mode_); }
  void apply() const { std::fesetenv(&mode_); }

 private:
  std::fenv_t mode_{};
#endif
};

// One thread rings, and one other waits. It is not rung again before that ring has been claimed.
class Bell {
 public:
  void ring() {
    if (state_.exchange(rung, std::memory_order_release) == asleep) wake_one(state_);
  }

  /// Whether there was a ring that nobody had claimed. The thread that rang may take it back so.
  bool claim() {
    std::uint32_t expected = rung;
    return state_.load(std::memory_order_relaxed) == rung &&
           state_.compare_exchange_strong(expected, silent, std::memory_order_acquire);
  }

  /// Waits for a ring and claims it. It keeps its core for `selfish_time`.
  void await(Clock::duration selfish_time) {
    while (!spin(selfish_time)) {
      if (std::uint32_t expected = silent; !state_.compare_exchange_strong(expected, asleep)) continue;
      while (state_.load(std::memory_order_relaxed) == asleep) sleep_on(state_, asleep);
    }
  }

 private:
  enum : std::uint32_t { silent, rung, asleep };

  bool spin(Clock::duration selfish_time) {
    const Clock::time_point start = Clock::now();
    for (;;) {
      for (int look = 0; look < 32; ++look) {
        if (claim()) return true;
        pause_core();
      }
      const Clock::duration waited = Clock::now() - start;
      if (waited > spin_time) return false;
      if (waited > selfish_time) sched_yield();
    }
  }

  std::atomic<std::uint32_t> state_{silent};
};

struct Share {
  RangeFunction function = nullptr;
  const void* body = nullptr;
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::exception_ptr run() const {
    try {
      function(body, begin, end);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }
};

class Team;

// Trivially destructible, so it can still be reached while the host's static and thread-local objects are destroyed.
struct Role {
  Team* team;
  bool is_worker;
  bool works_alone;  // As a worker does, a thread that is doing its own share, and one whose team has ended.
};

constinit thread_local Role role{};

struct Worker {
  // A worker takes none of the host's signals, but those that its own instructions raise.
  bool start() {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto entry = [](void* self) -> void* {
      static_cast<Worker*>(self)->serve();
      return nullptr;
    };
    const bool started = pthread_create(&thread, nullptr, entry, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  }

  void serve() {
    role = {.team = nullptr, .is_worker = true, .works_alone = true};
    blocks.store(&own_block_cache(), std::memory_order_release);
    for (assigned.await(selfish_spin_time); share.function != nullptr; assigned.await(selfish_spin_time)) {
      mode.apply();
      failure = share.run();
      finished.ring();
    }
    release_cached_memory();
  }

  // A worker that has not begun may be waiting for a core, so the caller does its share. It does so with the worker's
  // blocks, or a warm call would go to the heap whenever a share changed hands.
  void finish(Clock::duration selfish_time) {
    BlockCache* theirs = blocks.load(std::memory_order_acquire);
    if (theirs == nullptr || !assigned.claim()) return finished.await(selfish_time);
    swap_block_caches(*theirs);
    failure = share.run();
    swap_block_caches(*theirs);
  }

  void stop() {
    share = {};
    assigned.ring();
    pthread_join(thread, nullptr);
  }

  // Each direction has a cache line to itself, which brings the news along with the bell.
  alignas(cache_line) Bell assigned;
  Share share;
  FloatMode mode;  // The caller's, or bits would depend on who computed them.
  alignas(cache_line) Bell finished;
  std::exception_ptr failure;
  std::atomic<BlockCache*> blocks = nullptr;
  pthread_t thread{};
};

class Team {
 public:
  ~Team() {
    if (is_inherited()) return;
    for (const auto& worker : workers_) worker->stop();
  }

  /// Whether its threads were left behind by a fork.
  bool is_inherited() const { return generation_ != fork_generation(); }

  void grow_to(int workers) {
    workers_.reserve(workers);
    while (std::ssize(workers_) < workers) {
      auto worker = std::make_unique<Worker>();
      if (!worker->start()) return;
      workers_.push_back(std::move(worker));
    }
  }

  void run(int wanted, std::int64_t count, RangeFunction function, const void* body) {
    const std::int64_t threads = std::min<std::int64_t>(wanted, std::ssize(workers_) + 1);
    const auto share_of = [&](std::int64_t thread) {
      return Share{function, body, count * thread / threads, count * (thread + 1) / threads};
    };
    FloatMode mode;
    mode.read();
    for (std::int64_t thread = 1; thread < threads; ++thread) {
      Worker& worker = *workers_[thread - 1];
      worker.share = share_of(thread);
      worker.mode = mode;
      worker.assigned.ring();
    }
    role.works_alone = true;
    const Clock::time_point start = Clock::now();
    std::exception_ptr earliest = share_of(0).run();
    // A share that is under way should end soon, and a core that is offered to a busy neighbour is gone for long.
    const Clock::duration selfish_time = selfish_spin_time + (Clock::now() - start);
    for (std::int64_t thread = 1; thread < threads; ++thread) {
      Worker& worker = *workers_[thread - 1];
      worker.finish(selfish_time);
      if (const std::exception_ptr failure = std::exchange(worker.failure, nullptr); !earliest) earliest = failure;
    }
    role.works_alone = false;
    if (earliest) std::rethrow_exception(earliest);
  }

 private:
  const std::uint32_t generation_ = fork_generation();
  std::vector<std::unique_ptr<Worker>> workers_;
};

struct TeamCloser {
  ~TeamCloser() {
    // If `exit` was called in the middle of a share, the workers cannot be told to stop.
    if (!std::exchange(role.works_alone, true)) delete std::exchange(role.team, nullptr);
  }
};

void recruit(int workers) {
  if (role.team != nullptr && role.team->is_inherited()) delete std::exchange(role.team, nullptr);
  try {
    if (role.team == nullptr) role.team = new Team;
    thread_local const TeamCloser closer;
    role.team->grow_to(workers);
  } catch (const std::bad_alloc&) {
    // Fewer threads give the same result.
  }
}

}  // namespace

void run_on_team(int threads, std::int64_t count, RangeFunction function, const void* body) {
  if (!role.works_alone) recruit(threads - 1);
  if (role.works_alone || role.team == nullptr) return function(body, 0, count);
  role.team->run(threads, count, function, body);
}

bool is_worker() { return role.is_worker; }

}  // namespace lacuna::detail
