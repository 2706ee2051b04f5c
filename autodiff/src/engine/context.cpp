#include "autodiff/src/engine/context.hpp"

#include "autodiff/src/engine/observer.hpp"
#include "autodiff/src/engine/reads.hpp"

namespace lacuna {

NoGrad::NoGrad() : was_tracking_(std::exchange(detail::thread_context.tracking, false)) {
  if (detail::Reads* reads = detail::thread_context.reads) reads->cut_tape = true;
}
NoGrad::~NoGrad() { detail::thread_context.tracking = was_tracking_; }

namespace detail {

constinit thread_local Context thread_context;

bool is_tracking() { return thread_context.tracking; }

TrackingScope::TrackingScope(bool tracking) : was_tracking_(std::exchange(thread_context.tracking, tracking)) {}
TrackingScope::~TrackingScope() { thread_context.tracking = was_tracking_; }

Observer::Observer() : outer_(std::exchange(thread_context.observer, this)) {}
Observer::~Observer() { thread_context.observer = outer_; }

}  // namespace detail
}  // namespace lacuna
