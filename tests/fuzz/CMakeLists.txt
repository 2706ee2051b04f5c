if(NOT TARGET lacuna::interop)
  return()
endif()

lacuna_share_test_sources(lacuna_test_parsers parsers.cpp)
target_link_libraries(lacuna_test_parsers PRIVATE lacuna::interop)
list(APPEND shared_sources ${CMAKE_CURRENT_SOURCE_DIR}/fuzzer.cpp)
lacuna_add_tests(lacuna_test_parsers lacuna::lacuna lacuna::interop)

# scripts/fuzz builds it, with the preset that instruments the library.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  lacuna_add_program(fuzzer SOURCES fuzzer.cpp LIBRARIES lacuna_test_parsers lacuna::lacuna lacuna::interop)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
