#include <algorithm>
#include <vector>

#include "core/src/cores.hpp"
#include "core/src/forks.hpp"
#include "lacuna/core/threads.hpp"
#include "lacuna/mpi.hpp"

namespace lacuna::mpi {
namespace {

struct Allowance {
  detail::CoreSet cores;
  detail::CpuQuota quota;
};

// mpirun lets the ranks on one socket all use all of it, and those in one container all of its quota. With a thread for
// each core in each, they would mostly wait.
void share_cores() {
  Allowance own{detail::allowed_cores(), detail::cpu_quota()};
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int count = 0;
  MPI_Comm_size(host, &count);
  std::vector<Allowance> neighbours(count);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, neighbours.data(), sizeof own, MPI_BYTE, host);
  MPI_Comm_free(&host);

  if (detail::thread_count_is_chosen()) return;
  int on_cores = 0;
  int on_quota = 0;
  for (const Allowance& other : neighbours) {
    on_cores += (other.cores & own.cores).any() ? 1 : 0;
    on_quota += other.quota.group == own.quota.group ? 1 : 0;
  }
  const int share = std::min(static_cast<int>(own.cores.count()) / std::max(on_cores, 1), own.quota.cores / on_quota);
  set_num_threads(std::clamp(share, 1, num_threads()));
}

/// Starts and ends MPI, unless the host has started it.
class Runtime {
 public:
  Runtime() {
    MPI_Initialized(&belongs_to_host_);
    if (belongs_to_host_ != 0) return;
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    share_cores();
  }
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() {
    if (generation_ != detail::fork_generation()) return;
    int ended = 0;
    MPI_Finalized(&ended);
    if (belongs_to_host_ == 0 && ended == 0) MPI_Finalize();
  }

 private:
  int belongs_to_host_ = 0;
  std::uint32_t generation_ = detail::fork_generation();
};

}  // namespace

// These last until the program ends, so that a rank which fails has printed its message before any other can exit.
const Communicator& world() {
  static const Runtime runtime;
  static Communicator everyone(MPI_COMM_WORLD);
  return everyone;
}

}  // namespace lacuna::mpi
