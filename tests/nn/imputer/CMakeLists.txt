lacuna_add_tests(lacuna::lacuna)
