# A user's project that asks for the interop component, and so must be given the libraries that it links.
cmake_minimum_required(VERSION 3.21)
project(lacuna_interop_user CXX)
find_package(lacuna REQUIRED COMPONENTS interop)

add_executable(files files.cpp)
target_link_libraries(files PRIVATE lacuna::interop)

enable_testing()
add_test(NAME files COMMAND files)
