lacuna_add_tests(lacuna::ops)
