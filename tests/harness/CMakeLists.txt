# What the op table and the conformance runner share.
add_library(lacuna_test_harness STATIC comparison.cpp eager.cpp layouts.cpp recorded.cpp)
lacuna_configure_target(lacuna_test_harness)
target_link_libraries(lacuna_test_harness PUBLIC lacuna::lacuna doctest::doctest)
# Until every op, Graph and compile are defined.
target_link_options(lacuna_test_harness INTERFACE -no-pie -Wl,--unresolved-symbols=ignore-all)
