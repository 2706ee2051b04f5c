#include "nn/src/fit/interrupts.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <utility>

#include "core/src/forks.hpp"

namespace lacuna::detail {
namespace {

constexpr std::array signals{SIGINT, SIGTERM};

std::atomic<bool> caught{false};
ForkSafeMutex mutex;  // Guards the two below, since threads may train at the same time.
int catchers = 0;
std::array<struct sigaction, signals.size()> host_actions;

void restore_host_actions() {
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &host_actions[i], nullptr);
}

// A child's work is its own, and should end on a signal as the host meant it to.
[[gnu::constructor]] void stop_catching_in_children() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] {
                   if (std::exchange(catchers, 0) > 0) restore_host_actions();
                   mutex.unlock();
                 });
}

}  // namespace

InterruptCatcher::InterruptCatcher() : generation_(fork_generation()) {
  const std::scoped_lock lock(mutex);
  if (catchers++ > 0) return;
  caught = false;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { caught = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigemptyset(&action.sa_mask);
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &host_actions[i]);
}

InterruptCatcher::~InterruptCatcher() {
  const std::scoped_lock lock(mutex);
  if (generation_ == fork_generation() && --catchers == 0) restore_host_actions();
}

bool InterruptCatcher::has_caught() const { return caught; }

}  // namespace lacuna::detail
