#pragma once

#include <cstdint>

namespace lacuna::detail {

/// The least work that pays for a second thread, in units of about one cheap element-wise operation (0.1 ns).
inline constexpr std::int64_t parallel_threshold = std::int64_t{1} << 17;

using RangeFunction = void (*)(const void* body, std::int64_t begin, std::int64_t end);
void run_in_parallel(std::int64_t count, std::int64_t work, RangeFunction function, const void* body);

/// Calls `body(begin, end)` on ranges that cover [0, count), on several threads if `count * cost` is large.
/// The ranges depend on the number of threads, so no result may depend on where they are cut. A nested call runs
/// on its own thread, and an exception from the earliest range that threw is passed on.
template <class Body> void parallel_for(std::int64_t count, std::int64_t cost, const Body& body) {
  if (count <= 0) return;
  if (count == 1 || count * cost < parallel_threshold) return body(std::int64_t{0}, count);
  const RangeFunction call = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  run_in_parallel(count, count * cost, call, &body);
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace lacuna::detail
