lacuna_add_tests(lacuna::core)

function(lacuna_test_default_threads name)
  add_test(NAME default_threads_${name}
           COMMAND ${CMAKE_COMMAND} -E env LACUNA_NUM_THREADS= ${ARGN}
                   $<TARGET_FILE:core_tests> --no-skip "--test-case=the default count follows the environment")
  set_tests_properties(default_threads_${name} PROPERTIES FAIL_REGULAR_EXPRESSION " 0 passed")
endfunction()

lacuna_test_default_threads(omp OMP_NUM_THREADS=37 WANTED_COUNT=37)
lacuna_test_default_threads(omp_list "OMP_NUM_THREADS= 37,2" WANTED_COUNT=37)
lacuna_test_default_threads(omp_malformed OMP_NUM_THREADS=37x)
lacuna_test_default_threads(own_first OMP_NUM_THREADS=37 LACUNA_NUM_THREADS=5 WANTED_COUNT=5)
