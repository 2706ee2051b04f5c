# A user's project that builds Lacuna from a git URL, and with it the acceptance programs and the README's.
cmake_minimum_required(VERSION 3.24)
project(lacuna_fetching_user CXX)

include(FetchContent)
FetchContent_Declare(lacuna GIT_REPOSITORY ${LACUNA_URL} GIT_TAG ${LACUNA_COMMIT} OVERRIDE_FIND_PACKAGE)
FetchContent_MakeAvailable(lacuna)

enable_testing()
add_subdirectory(../acceptance acceptance)
add_subdirectory(../readme readme)
