if(TARGET lacuna::mpi)
  lacuna_add_example(data_parallel.cpp lacuna::mpi)
endif()
