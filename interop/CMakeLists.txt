lacuna_add_layer(interop EXPORT lacuna-interop)
target_link_libraries(lacuna_interop PUBLIC lacuna::autodiff)
