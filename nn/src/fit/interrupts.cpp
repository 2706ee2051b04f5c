#include "nn/src/fit/interrupts.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace lacuna::detail {
namespace {

constexpr std::array signals{SIGINT, SIGTERM};

std::atomic<bool> caught{false};
std::mutex mutex;  // Guards the two below, since threads may train at the same time.
int catchers = 0;
std::array<struct sigaction, signals.size()> host_actions;

}  // namespace

InterruptCatcher::InterruptCatcher() {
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
  if (--catchers > 0) return;
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &host_actions[i], nullptr);
}

bool InterruptCatcher::has_caught() const { return caught; }

}  // namespace lacuna::detail
