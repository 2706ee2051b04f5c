# A user's project that asks for the mpi component, and so must be given MPI's headers and library.
cmake_minimum_required(VERSION 3.21)
project(lacuna_mpi_user CXX)
find_package(lacuna REQUIRED COMPONENTS mpi)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE lacuna::mpi)

enable_testing()
add_test(NAME host COMMAND ${PROJECT_SOURCE_DIR}/../../../scripts/mpirun-local -n 2 $<TARGET_FILE:host>)
