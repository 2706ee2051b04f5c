#pragma once

#include <mpi.h>

#include "lacuna/nn/ranks.hpp"

/// @file
/// Data-parallel training on MPI, which is the component lacuna::mpi. See docs/how-to/scaling.md.
namespace lacuna::mpi {

/// The processes of a communicator that the host program owns, for `FitOptions::ranks`. It works on a duplicate, so
/// its messages never meet the host's. Every process of the communicator makes one, at the same point. It ends when it
/// is destroyed or when MPI does, and waits there until the others end or hear that it has. One that an exception
/// destroys puts off waiting until `MPI_Finalize`, so the host's handler always runs.
class Communicator final : public nn::Ranks {
 public:
  /// MPI must have started. The caller may free `processes` afterwards.
  explicit Communicator(MPI_Comm processes);
  ~Communicator() override;

 private:
  struct Farewell;

  void add_up(const TensorRef& values) const override;
  void copy_from(int source, std::span<std::byte> bytes) const override;

  mutable MPI_Comm duplicate_ = MPI_COMM_NULL;  // MPI_Finalize frees it, even in a const object.
  int closing_key_ = MPI_KEYVAL_INVALID;
  Farewell* farewell_ = nullptr;  // Set if an exception destroys it. MPI_Finalize frees it.
  std::uint32_t generation_;
};

/// All the processes that `mpirun` started, or without it this one alone. Unless the host has started MPI, the first
/// call does, and MPI then ends with the program. That call also lowers a default number of threads to this rank's
/// share of its cores.
const Communicator& world();

}  // namespace lacuna::mpi
