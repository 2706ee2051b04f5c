if(NOT TARGET lacuna::mpi)
  add_test(NAME mpi COMMAND ${CMAKE_COMMAND} -E echo "lacuna::mpi was not built")
  set_tests_properties(mpi PROPERTIES SKIP_REGULAR_EXPRESSION "not built")
  return()
endif()

set(mpirun ${PROJECT_SOURCE_DIR}/scripts/mpirun-local)

# A hang is the usual way for these to fail, so each has a time limit. Open MPI leaks, from plug-ins that it has unloaded
# by the time that LeakSanitizer could name them; tests/nn/training/ranks.cpp has it watch the same code on threads.
function(lacuna_add_mpi_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 PROCESSORS 3 ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endfunction()

# Every rank runs every case.
lacuna_add_program(mpi_tests SOURCES failures.cpp training.cpp LIBRARIES lacuna_test_main lacuna::mpi)
foreach(count 2 3)
  lacuna_add_mpi_test(mpi_on_${count}_ranks ${mpirun} -n ${count} $<TARGET_FILE:mpi_tests>)
endforeach()

lacuna_add_mpi_test(mpi_docs ${mpirun} -n 2 $<TARGET_FILE:docs_tests> --no-skip --test-case=*scaling.md*)
set_tests_properties(mpi_docs PROPERTIES FAIL_REGULAR_EXPRESSION " 0 passed")

# How whole jobs end is watched from outside.
lacuna_add_program(mpi_job SOURCES job.cpp LIBRARIES lacuna::mpi)
lacuna_add_mpi_test(mpi_jobs ${CMAKE_CURRENT_SOURCE_DIR}/jobs.sh ${mpirun} $<TARGET_FILE:mpi_job>)

if(TARGET data_parallel)
  lacuna_add_mpi_test(example_data_parallel ${mpirun} -n 3 $<TARGET_FILE:data_parallel> --epochs 3)
  set_tests_properties(example_data_parallel PROPERTIES PASS_REGULAR_EXPRESSION
                                                        "validation RMSE: 0\\.[0-3][0-9]+ \\(ranks: 3\\)")
endif()
