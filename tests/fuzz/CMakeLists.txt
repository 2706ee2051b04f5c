if(NOT TARGET lacuna::interop)
  return()
endif()

lacuna_share_test_sources(lacuna_test_parsers parsers.cpp)
target_link_libraries(lacuna_test_parsers PRIVATE lacuna::interop)
list(APPEND shared_sources ${CMAKE_CURRENT_SOURCE_DIR}/fuzzer.cpp)
lacuna_add_tests(lacuna_test_parsers lacuna::lacuna lacuna::interop)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  lacuna_add_program(fuzzer SOURCES fuzzer.cpp LIBRARIES lacuna_test_parsers lacuna::lacuna lacuna::interop)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
