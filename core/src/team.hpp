#pragma once

#include <cstdint>

#include "core/src/parallel.hpp"

// Each thread of the host that splits work has a team of workers of its own, so those threads share no lock.
namespace lacuna::detail {

/// Cuts [0, count) into one range for each of `threads`, or of as many as can be had, and does the first itself,
/// and then any that no worker has begun.
void run_on_team(int threads, std::int64_t count, RangeFunction function, const void* body);

/// Whether the calling thread is one that Lacuna started.
bool is_worker();

}  // namespace lacuna::detail
