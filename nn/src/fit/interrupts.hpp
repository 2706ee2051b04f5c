#pragma once

#include <cstdint>

namespace lacuna::detail {

/// While any is alive, SIGINT and SIGTERM are noted and do not end the process. The same signal a second time does.
/// The host's handlers come back with the last one's end, and in a forked child.
class InterruptCatcher {
 public:
  InterruptCatcher();
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher();

  bool has_caught() const;

 private:
  std::uint32_t generation_;
};

}  // namespace lacuna::detail
