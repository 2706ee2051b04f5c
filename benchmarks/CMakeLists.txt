lacuna_add_program(lacuna_bench SOURCES lacuna_bench.cpp LIBRARIES lacuna::lacuna hwy::hwy)
lacuna_add_program(lacuna_science SOURCES lacuna_science.cpp LIBRARIES lacuna::lacuna hwy::hwy)
lacuna_add_program(plans_bench SOURCES plans.cpp LIBRARIES lacuna::lacuna)
set_target_properties(lacuna_bench lacuna_science plans_bench PROPERTIES EXCLUDE_FROM_ALL ON)

lacuna_add_program(serving_bench SOURCES serving.cpp LIBRARIES lacuna::lacuna)
lacuna_add_program(feeding_bench SOURCES feeding.cpp LIBRARIES lacuna::lacuna)
set_target_properties(serving_bench feeding_bench PROPERTIES EXCLUDE_FROM_ALL ON)

if(TARGET lacuna::mpi)
  lacuna_add_program(data_parallel_bench SOURCES data_parallel.cpp LIBRARIES lacuna::mpi)
  set_target_properties(data_parallel_bench PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# The GEMM benchmark is built where both of its peers are installed.
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas QUIET IMPORTED_TARGET openblas)
find_library(DNNL_LIBRARY dnnl)
if(openblas_FOUND AND DNNL_LIBRARY)
  lacuna_add_program(gemm_bench SOURCES gemm.cpp LIBRARIES lacuna::lacuna hwy::hwy PkgConfig::openblas ${DNNL_LIBRARY})
endif()

if(TARGET lacuna::interop)
  lacuna_add_program(lacuna_model SOURCES lacuna_model.cpp LIBRARIES lacuna::lacuna lacuna::interop)
  set_target_properties(lacuna_model PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
