lacuna_add_program(lacuna_conformance SOURCES case.cpp main.cpp steps.cpp
                   LIBRARIES lacuna_test_harness nlohmann_json::nlohmann_json)
target_compile_definitions(lacuna_conformance PRIVATE DOCTEST_CONFIG_DISABLE)

file(GLOB cases CONFIGURE_DEPENDS cases/*.jsonl)
add_test(NAME conformance COMMAND lacuna_conformance ${cases})

set(second_seed ${CMAKE_CURRENT_BINARY_DIR}/second_seed)
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/second_seed.tar.xz DESTINATION ${second_seed})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS second_seed.tar.xz)
file(GLOB cases ${second_seed}/*.jsonl)
add_test(NAME conformance_second_seed COMMAND lacuna_conformance ${cases})

# Every case in this file is wrong in a way of its own, and the runner must notice each.
add_test(NAME conformance_refusals COMMAND lacuna_conformance ${CMAKE_CURRENT_SOURCE_DIR}/wrong_cases.jsonl)
set_tests_properties(conformance_refusals PROPERTIES PASS_REGULAR_EXPRESSION "\n0 passed, 10 failed")
