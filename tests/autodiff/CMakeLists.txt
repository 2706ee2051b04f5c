lacuna_add_tests(lacuna::autodiff nlohmann_json::nlohmann_json)
