lacuna_add_layer(autodiff)
target_link_libraries(lacuna_autodiff PUBLIC lacuna::ops)
