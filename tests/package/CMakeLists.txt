# Installs the build and moves the install, then builds and runs users' projects that find it there.
# The checks that build Lacuna again are in scripts/check-package.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(scratch ${CMAKE_CURRENT_BINARY_DIR}/scratch)
set(prefix ${scratch}/prefix)
separate_arguments(own_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")

# The test package_<name>, which runs after package_<after>, even if only it is asked for.
function(lacuna_add_package_test name after)
  add_test(NAME package_${name} COMMAND ${ARGN})
  set_tests_properties(package_${name} PROPERTIES FIXTURES_SETUP package_${name} FIXTURES_REQUIRED package_${after}
                                                  ENVIRONMENT "TMPDIR=${scratch};LACUNA_NUM_THREADS=1")
endfunction()

add_test(NAME package_clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${scratch})
set_tests_properties(package_clean PROPERTIES FIXTURES_SETUP package_clean)
lacuna_add_package_test(install clean ${here}/install_and_move.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${prefix})
lacuna_add_package_test(subproject install ${here}/subproject.sh ${PROJECT_SOURCE_DIR} ${scratch}/subproject)

# Builds the project in `folder` and runs the command that follows. No flag of ours may reach its target `program`.
function(lacuna_add_user_project folder program)
  get_filename_component(name ${folder} NAME)
  lacuna_add_package_test(${name} install
                          ${CMAKE_CTEST_COMMAND} --build-and-test ${folder} ${scratch}/${name} --build-generator Ninja
                          --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                                          -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
                          --test-command ${ARGN})
  lacuna_add_package_test(${name}_flags ${name} ${here}/flags.sh ${scratch}/${name} ${program} ${own_flags})
endfunction()

# Builds `source` by pkg-config alone, and runs it behind the launcher that follows, if one does.
function(lacuna_add_pkg_config_user module compiler source)
  set(name pkg_config_${module})
  lacuna_add_package_test(${name} install
                          ${here}/pkg_config.sh ${prefix} ${module} ${source} ${scratch}/${name} ${compiler} ${own_flags})
  lacuna_add_package_test(${name}_runs ${name} ${ARGN} ${scratch}/${name})
endfunction()

set(its_tests ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
lacuna_add_user_project(${here}/acceptance training ${its_tests})
lacuna_add_user_project(${here}/mlp mlp ${its_tests})
lacuna_add_pkg_config_user(lacuna ${CMAKE_CXX_COMPILER} ${here}/mlp/mlp.cpp)
if(TARGET lacuna::interop)
  lacuna_add_package_test(command install ${prefix}/${CMAKE_INSTALL_BINDIR}/lacuna --version)
  lacuna_add_user_project(${here}/interop files ${its_tests})
  lacuna_add_pkg_config_user(lacuna-interop ${CMAKE_CXX_COMPILER} ${here}/interop/files.cpp)
endif()
if(TARGET lacuna::mpi)
  lacuna_add_user_project(${here}/mpi host ${its_tests})
  lacuna_add_pkg_config_user(lacuna-mpi ${MPI_CXX_COMPILER} ${here}/mpi/host.cpp
                             ${PROJECT_SOURCE_DIR}/scripts/mpirun-local -n 2)
endif()

lacuna_add_user_project(${here}/readme app ${its_tests})

lacuna_extract_blocks(${PROJECT_SOURCE_DIR}/docs/how-to/install.md cmake install_snippets.txt)
add_test(NAME package_manual COMMAND ${here}/manual.sh install_snippets.txt)
