# What the op table and the conformance runner share.
add_library(lacuna_test_harness STATIC comparison.cpp eager.cpp layouts.cpp recorded.cpp)
lacuna_configure_target(lacuna_test_harness)
target_link_libraries(lacuna_test_harness PUBLIC lacuna::lacuna doctest::doctest)
# They use tests/support/tensors.hpp, but the runner has no doctest main.
target_compile_definitions(lacuna_test_harness PRIVATE DOCTEST_CONFIG_DISABLE)
