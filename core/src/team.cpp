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
#include "lacuna/core/memory.hpp"

namespace lacuna::detail {
namespace {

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

// One thread rings, and one other waits. It is not rung again before that wait has ended.
class Bell {
 public:
  void ring() {
    if (state_.exchange(rung, std::memory_order_release) == asleep) wake_one(state_);
  }

  void await() {
    if (std::uint32_t expected = silent; !spin() && state_.compare_exchange_strong(expected, asleep)) {
      while (!has_rung()) sleep_on(state_, asleep);
    }
    state_.store(silent, std::memory_order_relaxed);
  }

 private:
  enum : std::uint32_t { silent, rung, asleep };

  bool has_rung() const { return state_.load(std::memory_order_acquire) == rung; }

  bool spin() const {
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      for (int look = 0; look < 32; ++look) {
        if (has_rung()) return true;
        pause_core();
      }
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > spin_time) return false;
      if (waited > selfish_spin_time) sched_yield();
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
    for (assigned.await(); share.function != nullptr; assigned.await()) {
      fesetmode(&mode);
      failure = share.run();
      finished.ring();
    }
    release_cached_memory();
  }

  void stop() {
    share = {};
    assigned.ring();
    pthread_join(thread, nullptr);
  }

  // Each direction has a cache line to itself, which brings the news along with the bell.
  alignas(cache_line) Bell assigned;
  Share share;
  femode_t mode{};  // The caller's rounding and flushing, or bits would depend on who computed them.
  alignas(cache_line) Bell finished;
  std::exception_ptr failure;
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
    femode_t mode{};
    fegetmode(&mode);
    for (std::int64_t thread = 1; thread < threads; ++thread) {
      Worker& worker = *workers_[thread - 1];
      worker.share = share_of(thread);
      worker.mode = mode;
      worker.assigned.ring();
    }
    role.works_alone = true;
    std::exception_ptr earliest = share_of(0).run();
    role.works_alone = false;
    for (std::int64_t thread = 1; thread < threads; ++thread) {
      Worker& worker = *workers_[thread - 1];
      worker.finished.await();
      if (const std::exception_ptr failure = std::exchange(worker.failure, nullptr); !earliest) earliest = failure;
    }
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
