# The smallest user's project, as the manual shows it.
cmake_minimum_required(VERSION 3.21)
project(lacuna_mlp_user CXX)
find_package(lacuna REQUIRED)

add_executable(mlp mlp.cpp)
target_link_libraries(mlp PRIVATE lacuna::lacuna)

enable_testing()
add_test(NAME mlp COMMAND mlp)
