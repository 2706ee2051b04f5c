# The component that find_package(lacuna COMPONENTS mpi) asks for.
find_package(MPI QUIET COMPONENTS CXX)
if(TARGET MPI::MPI_CXX)
  include(${CMAKE_CURRENT_LIST_DIR}/lacuna-mpi-targets.cmake)
else()
  set(lacuna_NOT_FOUND_MESSAGE "lacuna::mpi needs the development files of MPI, such as Debian's libopenmpi-dev")
endif()
