lacuna_add_tests(lacuna::autodiff)
