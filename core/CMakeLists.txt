lacuna_add_layer(core)
target_link_libraries(lacuna_core PUBLIC fmt::fmt Eigen3::Eigen
                                  PRIVATE Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
