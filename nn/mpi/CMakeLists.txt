lacuna_add_layer(mpi EXPORT lacuna-mpi)
target_link_libraries(lacuna_mpi PUBLIC lacuna::nn MPI::MPI_CXX)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/lacuna-mpi.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lacuna)
