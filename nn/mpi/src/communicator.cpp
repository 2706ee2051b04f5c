#include <algorithm>
#include <exception>
#include <memory>
#include <vector>

#include "core/src/fail.hpp"
#include "core/src/forks.hpp"
#include "lacuna/mpi.hpp"
#include "nn/src/ranks/barrier.hpp"

namespace lacuna::mpi {
namespace {

// MPI would abort the job on any of these.
void require_usable(MPI_Comm processes) {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started == 0) detail::fail("mpi::Communicator: MPI has not started; call MPI_Init, or use mpi::world()");
  if (ended != 0) detail::fail("mpi::Communicator: MPI has ended, and cannot start again");
  if (processes == MPI_COMM_NULL) detail::fail("mpi::Communicator: the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  MPI_Comm_test_inter(processes, &joins_two_groups);
  if (joins_two_groups != 0) detail::fail("mpi::Communicator: an inter-communicator needs MPI_Intercomm_merge first");
}

int ask(MPI_Comm processes, int (*query)(MPI_Comm, int*)) {
  require_usable(processes);
  int answer = 0;
  query(processes, &answer);
  return answer;
}

// MPI counts elements in an int.
template <class Transfer> void in_pieces(std::byte* start, std::int64_t count, int width, const Transfer& transfer) {
  constexpr std::int64_t most = 1 << 27;
  for (std::int64_t done = 0; done < count; done += most) {
    transfer(start + done * width, static_cast<int>(std::min(most, count - done)));
  }
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, which calls `close`. Gives the attribute's key.
int close_at_finalize(MPI_Comm_delete_attr_function* close, void* attribute) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, attribute);
  return key;
}

MPI_Datatype type_of(DType dtype) { return dtype == DType::f32 ? MPI_FLOAT : MPI_DOUBLE; }

}  // namespace

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the requests outlive the function that starts them.
/// A rank's last sums, which it posts and does not wait for until MPI ends.
struct Communicator::Farewell {
  void post(const TensorView& values) {
    std::vector<std::byte>& copy =
        buffers.emplace_back(values.bytes(), values.bytes() + values.size() * size_of(values.dtype()));
    MPI_Iallreduce(MPI_IN_PLACE, copy.data(), static_cast<int>(values.size()), type_of(values.dtype()), MPI_SUM,
                   processes, &requests.emplace_back());
  }

  static int finish(MPI_Comm /*self*/, int /*key*/, void* attribute, void* /*state*/) {
    const std::unique_ptr<Farewell> posted(static_cast<Farewell*>(attribute));
    MPI_Waitall(static_cast<int>(posted->requests.size()), posted->requests.data(), MPI_STATUSES_IGNORE);
    return MPI_Comm_free(&posted->processes);
  }

  MPI_Comm processes;
  std::vector<std::vector<std::byte>> buffers = {};
  std::vector<MPI_Request> requests = {};
};
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

Communicator::Communicator(MPI_Comm processes)
    : Ranks(ask(processes, MPI_Comm_rank), ask(processes, MPI_Comm_size)), generation_(detail::fork_generation()) {
  if (MPI_Comm_dup(processes, &duplicate_) != MPI_SUCCESS) detail::fail("mpi::Communicator: MPI_Comm_dup failed");
  // Nobody can be told of a failure of the transport itself, so only ending the job keeps the others from hanging.
  MPI_Comm_set_errhandler(duplicate_, MPI_ERRORS_ARE_FATAL);

  const auto close = [](MPI_Comm /*self*/, int /*key*/, void* attribute, void* /*state*/) -> int {
    auto& closing = *static_cast<Communicator*>(attribute);
    if (closing.farewell_ != nullptr) return MPI_SUCCESS;
    closing.leave();
    return MPI_Comm_free(&closing.duplicate_);
  };
  closing_key_ = close_at_finalize(close, this);
}

Communicator::~Communicator() {
  // A forked child is no rank, and must not speak for its parent.
  if (duplicate_ == MPI_COMM_NULL || generation_ != detail::fork_generation()) return;
  // The others may be waiting in a call of the host's, and only its handler can end that.
  if (std::uncaught_exceptions() > 0) {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): a rank that cannot tell the others must end the job.
    farewell_ = new Farewell{duplicate_};
    leave();
    int key = close_at_finalize(Farewell::finish, farewell_);
    MPI_Comm_free_keyval(&key);
  }
  MPI_Comm_delete_attr(MPI_COMM_SELF, closing_key_);
  MPI_Comm_free_keyval(&closing_key_);
}

void Communicator::add_up(const TensorRef& values) const {
  if (farewell_ != nullptr) return farewell_->post(values);
  MPI_Datatype type = type_of(values.dtype());
  // A blocking all-reduce would not match a farewell.
  if (detail::Barrier(*this).may_meet_leaver(values.size())) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values.bytes(), static_cast<int>(values.size()), type, MPI_SUM, duplicate_, &request);
    return void(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  in_pieces(values.bytes(), values.size(), size_of(values.dtype()),
            [&](void* piece, int size) { MPI_Allreduce(MPI_IN_PLACE, piece, size, type, MPI_SUM, duplicate_); });
}

void Communicator::copy_from(int source, std::span<std::byte> bytes) const {
  in_pieces(bytes.data(), std::ssize(bytes), 1,
            [&](void* piece, int size) { MPI_Bcast(piece, size, MPI_BYTE, source, duplicate_); });
}

}  // namespace lacuna::mpi
