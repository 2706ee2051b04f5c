#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "lacuna/core/threads.hpp"
#include "lacuna/mpi.hpp"

namespace lacuna::mpi {
namespace {

// mpirun lets the ranks on one socket all use all of it. With a thread for each core in each, they would mostly wait.
void share_cores() {
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int neighbours = 0;
  MPI_Comm_size(host, &neighbours);
  std::vector<cpu_set_t> sets(neighbours);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, sets.data(), sizeof own, MPI_BYTE, host);
  MPI_Comm_free(&host);

  const int cores = CPU_COUNT(&own);
  if (std::getenv("LACUNA_NUM_THREADS") != nullptr || num_threads() != cores) return;
  const auto sharers = std::ranges::count_if(sets, [&](cpu_set_t other) {
    CPU_AND(&other, &other, &own);
    return CPU_COUNT(&other) > 0;
  });
  set_num_threads(std::max(1, cores / static_cast<int>(sharers)));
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
    int ended = 0;
    MPI_Finalized(&ended);
    if (belongs_to_host_ == 0 && ended == 0) MPI_Finalize();
  }

 private:
  int belongs_to_host_ = 0;
};

}  // namespace

// These last until the program ends, so that a rank which fails has printed its message before any other can exit.
const Communicator& world() {
  static const Runtime runtime;
  static Communicator everyone(MPI_COMM_WORLD);
  return everyone;
}

}  // namespace lacuna::mpi
