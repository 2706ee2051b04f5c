lacuna_add_layer(nn)
target_link_libraries(lacuna_nn PUBLIC lacuna::autodiff)
