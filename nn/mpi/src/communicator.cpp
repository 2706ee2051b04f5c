#include <algorithm>

#include "core/src/fail.hpp"
#include "lacuna/mpi.hpp"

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

}  // namespace

Communicator::Communicator(MPI_Comm processes) : Ranks(ask(processes, MPI_Comm_rank), ask(processes, MPI_Comm_size)) {
  if (MPI_Comm_dup(processes, &duplicate_) != MPI_SUCCESS) detail::fail("mpi::Communicator: MPI_Comm_dup failed");
  // Nobody can be told of a failure of the transport itself, so only ending the job keeps the others from hanging.
  MPI_Comm_set_errhandler(duplicate_, MPI_ERRORS_ARE_FATAL);

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, so this runs then if the destructor has not.
  const auto close = [](MPI_Comm /*self*/, int /*key*/, void* attribute, void* /*state*/) -> int {
    auto& closing = *static_cast<Communicator*>(attribute);
    closing.leave();
    return MPI_Comm_free(&closing.duplicate_);
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &closing_key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, closing_key_, this);
}

Communicator::~Communicator() {
  if (duplicate_ == MPI_COMM_NULL) return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, closing_key_);
  MPI_Comm_free_keyval(&closing_key_);
}

void Communicator::add_up(const TensorRef& values) const {
  MPI_Datatype type = values.dtype() == DType::f32 ? MPI_FLOAT : MPI_DOUBLE;
  in_pieces(values.bytes(), values.size(), size_of(values.dtype()),
            [&](void* piece, int size) { MPI_Allreduce(MPI_IN_PLACE, piece, size, type, MPI_SUM, duplicate_); });
}

void Communicator::copy_from(int source, std::span<std::byte> bytes) const {
  in_pieces(bytes.data(), std::ssize(bytes), 1,
            [&](void* piece, int size) { MPI_Bcast(piece, size, MPI_BYTE, source, duplicate_); });
}

}  // namespace lacuna::mpi
