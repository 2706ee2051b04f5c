#include "autodiff/src/compile/plan_set.hpp"

#include <algorithm>

namespace lacuna::detail {

// Enough for batches that are padded to a few dozen lengths. The one used longest ago makes way.
constexpr std::size_t most_plans = 64;

PlanSet::Entry& PlanSet::entry_for(Recordings& recordings, Invoker invoker, const NestedValues& arguments) {
  auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.recorded->signature.fits(invoker, arguments); });
  if (found == entries_.end()) found = entries_.emplace(entries_.end(), recordings.recorded_for(invoker, arguments));
  entries_.splice(entries_.begin(), entries_, found);
  if (entries_.size() > most_plans) entries_.pop_back();
  if (found->plan.arena_bytes() > arena_bytes_) {
    arena_ = Scratch<std::byte>(found->plan.arena_bytes());
    arena_bytes_ = found->plan.arena_bytes();
  }
  return *found;
}

}  // namespace lacuna::detail
