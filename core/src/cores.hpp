#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <limits>

// How much of the machine this process may use.
namespace lacuna::detail {

/// The processor time that a control group allows its processes together.
struct CpuQuota {
  int cores = std::numeric_limits<int>::max();  // Rounded up.
  std::uint64_t group = 0;                      // The same for all processes of a machine that share it.
};

/// The tightest quota of this process's groups and their ancestors, in cgroup v1 or v2. `root` holds proc and sys.
CpuQuota cpu_quota(const std::filesystem::path& root = "/");

/// Linux has at most 8,192 cores.
using CoreSet = std::bitset<8192>;

/// The cores that the calling thread may run on. Where the system does not say, it is all of them.
CoreSet allowed_cores();

/// The number of allowed cores, or the quota if that is less.
int usable_cores();

/// Whether the number of threads comes from `set_num_threads` or the environment, and not from `usable_cores`.
bool thread_count_is_chosen();

}  // namespace lacuna::detail
