#include <lacuna/lacuna.hpp>

#ifdef MPI_VERSION
#error "lacuna.hpp must not include mpi.h"
#endif

#include <lacuna/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const lacuna::mpi::Communicator ranks(MPI_COMM_WORLD);
  const double total = ranks.sum(lacuna::Tensor::full({}, 1 + ranks.rank())).item();
  MPI_Finalize();
  return total == 3 ? 0 : 1;
}
