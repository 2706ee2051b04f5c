lacuna_add_tests(lacuna::core)
