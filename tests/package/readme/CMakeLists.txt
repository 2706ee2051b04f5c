# The README's program and its CMake, as they stand there.
cmake_minimum_required(VERSION 3.21)
project(lacuna_readme CXX)

include(../../code_blocks.cmake)
set(readme ${CMAKE_CURRENT_SOURCE_DIR}/../../../README.md)
lacuna_extract_blocks(${readme} cpp app/main.cpp)
lacuna_extract_blocks(${readme} cmake app/CMakeLists.txt)
add_subdirectory(${CMAKE_CURRENT_BINARY_DIR}/app app_build)

enable_testing()
add_test(NAME readme COMMAND app)
set_tests_properties(readme PROPERTIES PASS_REGULAR_EXPRESSION "^2\\.125 .-0\\.5 +7\\. .\n$")
