cmake_minimum_required(VERSION 3.21)
project(lacuna VERSION 1.0.0 DESCRIPTION "Reverse-mode autodiff for data with gaps" LANGUAGES CXX)

option(LACUNA_BUILD_INTEROP "Build lacuna::interop, the readers and writers of other systems' files"
       ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(LACUNA_WARNINGS_AS_ERRORS "Fail on a warning in Lacuna's own code" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(autodiff)
add_subdirectory(nn)

add_library(lacuna INTERFACE)
add_library(lacuna::lacuna ALIAS lacuna)
target_link_libraries(lacuna INTERFACE lacuna::nn)

if(LACUNA_BUILD_INTEROP)
  add_subdirectory(interop)
endif()
if(LACUNA_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LACUNA_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(LACUNA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
