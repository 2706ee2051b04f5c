lacuna_add_tests(lacuna_test_heap lacuna::lacuna)
