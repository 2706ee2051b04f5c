# The GEMM benchmark is built where both of its peers are installed.
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas QUIET IMPORTED_TARGET openblas)
find_library(DNNL_LIBRARY dnnl)
if(openblas_FOUND AND DNNL_LIBRARY)
  lacuna_add_program(gemm_bench SOURCES gemm.cpp LIBRARIES lacuna::ops hwy::hwy PkgConfig::openblas ${DNNL_LIBRARY})
endif()
