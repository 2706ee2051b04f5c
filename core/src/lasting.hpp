#pragma once

#include <atomic>
#include <memory>

namespace lacuna::detail {

/// The result of the lambda `make`, kept from the first call on. Unlike a local static it is never destroyed, so the
/// host's static objects can use it to the end, and it is made under no lock, which a fork could leave held. Threads
/// that come at once may each call `make`.
template <class Make> const auto& lasting(const Make& make) {
  using Value = decltype(make());
  static constinit std::atomic<const Value*> kept{nullptr};
  const Value* found = kept.load(std::memory_order_acquire);
  if (found != nullptr) return *found;
  auto made = std::make_unique<const Value>(make());
  return kept.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

}  // namespace lacuna::detail
