# Installs the build to a scratch prefix, then builds and runs users' projects that find it there.
set(scratch ${CMAKE_CURRENT_BINARY_DIR}/scratch)

add_test(NAME package_clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${scratch})
add_test(NAME package_install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${scratch}/prefix)
set_tests_properties(package_clean PROPERTIES FIXTURES_SETUP clean_prefix)
set_tests_properties(package_install PROPERTIES FIXTURES_REQUIRED clean_prefix FIXTURES_SETUP installed_package)

function(lacuna_add_user_project folder)
  add_test(NAME package_${folder}
           COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${scratch}/${folder}
                   --build-generator ${CMAKE_GENERATOR}
                   --build-options -DCMAKE_PREFIX_PATH=${scratch}/prefix -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                                   -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
                   --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
  set_tests_properties(package_${folder} PROPERTIES FIXTURES_REQUIRED installed_package ENVIRONMENT TMPDIR=${scratch})
endfunction()

lacuna_add_user_project(acceptance)
if(TARGET lacuna::interop)
  lacuna_add_user_project(interop)
endif()
if(TARGET lacuna::mpi)
  lacuna_add_user_project(mpi)
endif()
