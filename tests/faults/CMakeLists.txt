lacuna_add_tests(lacuna_test_heap lacuna::lacuna $<TARGET_NAME_IF_EXISTS:lacuna::interop>)
