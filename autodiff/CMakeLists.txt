lacuna_add_layer(autodiff)
target_link_libraries(lacuna_autodiff PUBLIC lacuna::ops PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
