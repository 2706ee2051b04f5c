#include "core/src/cores.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

#include "core/src/files.hpp"
#include "lacuna/core/threads.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

// The files of /proc and /sys, as a container has them.
struct Machine {
  void put(const std::filesystem::path& name, std::string_view text) const {
    std::filesystem::create_directories((root / name).parent_path());
    detail::write_file(root / name, text);
  }
  detail::CpuQuota quota() const { return detail::cpu_quota(root.path()); }

  static constexpr int unlimited = detail::CpuQuota().cores;
  ScratchFolder root;
};

TEST_CASE_FIXTURE(Machine, "a cgroup v2 quota is the tightest among a group and its ancestors, rounded up") {
  CHECK(quota().cores == unlimited);
  put("proc/self/mountinfo",
      "25 1 8:1 / / rw - ext4 /dev/sda rw\n30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  put("proc/self/cgroup", "0::/pod/a\n");
  put("sys/fs/cgroup/pod/a/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/pod/b/cpu.max", "20000 100000\n");
  CHECK(quota().cores == unlimited);
  put("sys/fs/cgroup/pod/a/cpu.max", "400000 100000\n");
  CHECK(quota().cores == 4);
  const std::uint64_t own_group = quota().group;
  put("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  CHECK(quota().cores == 3);
  CHECK(quota().group != own_group);
  put("proc/self/cgroup", "0::/pod/b\n");
  CHECK(quota().cores == 1);
  put("proc/self/cgroup", "0::/\n");
  put("sys/fs/cgroup/cpu.max", "500000 100000\n");
  CHECK(quota().cores == 5);
}

TEST_CASE_FIXTURE(Machine, "a cgroup v1 quota is found where a container mounts its own group alone") {
  put("proc/self/mountinfo",
      "31 30 0:27 /docker/1f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "32 30 0:28 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n");
  put("proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/1f\n0::/\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK(quota().cores == unlimited);
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  CHECK(quota().cores == 2);
  put("proc/self/cgroup", "4:cpu,cpuacct:/docker/2e\n");
  CHECK(quota().cores == unlimited);
}

// The environment is read once, so CMakeLists.txt runs this in a process for each setting.
TEST_CASE("the default count follows the environment" * doctest::skip()) {
  const char* wanted = std::getenv("WANTED_COUNT");
  CHECK(num_threads() == (wanted != nullptr ? std::stoi(wanted) : detail::usable_cores()));
  CHECK(detail::thread_count_is_chosen() == (wanted != nullptr));
}

}  // namespace
}  // namespace lacuna::test
