lacuna_add_tests(lacuna_test_heap lacuna::autodiff nlohmann_json::nlohmann_json)
