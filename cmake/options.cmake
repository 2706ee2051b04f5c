# What is built, and how. As a subproject, Lacuna builds only the library proper and leaves its parent's settings alone.
include(CMakeDependentOption)

option(LACUNA_BUILD_INTEROP "Build lacuna::interop, the readers and writers of other systems' files"
       ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_MPI "Build lacuna::mpi, for data-parallel training, if MPI is installed" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_EXAMPLES "Build the examples, which need lacuna::interop" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(LACUNA_WARNINGS_AS_ERRORS "Fail on a warning in Lacuna's own code" OFF)
cmake_dependent_option(LACUNA_INSTALL "Install Lacuna with the parent project" OFF "NOT PROJECT_IS_TOP_LEVEL" ON)

if(LACUNA_BUILD_EXAMPLES AND NOT LACUNA_BUILD_INTEROP)
  message(FATAL_ERROR "The examples need lacuna::interop. Set LACUNA_BUILD_INTEROP to ON, or LACUNA_BUILD_EXAMPLES to OFF.")
endif()

# Unoptimised kernels are too slow to train with, so having no build type means Release.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  else()
    # For this folder alone, and in front, so that the parent's own -O has the last word.
    string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
  endif()
endif()
