#include "core/src/cores.hpp"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>

namespace lacuna::detail {
namespace {

// Empty if the file cannot be read. The host's locale could take a comma or a space for part of a number.
std::ifstream kernel_file(const std::filesystem::path& path) {
  std::ifstream file;
  file.imbue(std::locale::classic());
  file.open(path);
  return file;
}

bool lists_cpu(const std::string& names) { return ("," + names + ",").find(",cpu,") != std::string::npos; }

// From lines such as "4:cpu,cpuacct:/docker/1f" for v1, and "0::/docker/1f" for v2.
std::optional<std::filesystem::path> own_group(const std::filesystem::path& root, bool is_v2) {
  std::ifstream file = kernel_file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') && std::getline(file, group)) {
    if (is_v2 ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return std::nullopt;
}

// No limit is written as "max" in v2, and as -1 in v1.
void tighten(CpuQuota& quota, const std::filesystem::path& folder, bool is_v2) {
  std::int64_t time = 0;
  std::int64_t period = 0;
  if (is_v2) {
    kernel_file(folder / "cpu.max") >> time >> period;
  } else {
    kernel_file(folder / "cpu.cfs_quota_us") >> time;
    kernel_file(folder / "cpu.cfs_period_us") >> period;
  }
  struct stat status {};
  if (time <= 0 || period <= 0 || stat(folder.c_str(), &status) != 0) return;
  const std::int64_t cores = (time - 1) / period + 1;
  if (cores < quota.cores) quota = {static_cast<int>(cores), status.st_ino};
}

}  // namespace

CpuQuota cpu_quota(const std::filesystem::path& root) {
  CpuQuota quota;
  std::ifstream mounts = kernel_file(root / "proc/self/mountinfo");
  // Such as "37 36 0:33 /docker/1f /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu".
  for (std::string line; std::getline(mounts, line);) {
    const bool is_v2 = line.find(" - cgroup2 ") != std::string::npos;
    const bool is_v1 = line.find(" - cgroup ") != std::string::npos && lists_cpu(line.substr(line.rfind(' ') + 1));
    const auto group = is_v1 || is_v2 ? own_group(root, is_v2) : std::nullopt;
    if (!group) continue;
    std::string skipped;
    std::string top_group;
    std::string mount_point;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top_group >> mount_point;
    const std::filesystem::path below = group->lexically_relative(top_group);
    if (below.empty() || *below.begin() == "..") continue;
    std::filesystem::path folder = root / std::filesystem::path(mount_point).relative_path();
    tighten(quota, folder, is_v2);
    for (const std::filesystem::path& name : below) tighten(quota, folder /= name, is_v2);
  }
  return quota;
}

CoreSet allowed_cores() {
  CoreSet cores;
#ifdef __linux__
  std::array<cpu_set_t, CoreSet().size() / CPU_SETSIZE> sets{};
  sched_getaffinity(0, sizeof sets, sets.data());
  for (std::size_t core = 0; core < cores.size(); ++core) cores[core] = CPU_ISSET_S(core, sizeof sets, sets.data());
#else
  cores = ~(~cores << std::thread::hardware_concurrency());
#endif
  return cores;
}

int usable_cores() { return std::clamp(static_cast<int>(allowed_cores().count()), 1, cpu_quota().cores); }

}  // namespace lacuna::detail
