if(NOT TARGET lacuna::interop)
  return()
endif()

find_package(ZLIB REQUIRED)
lacuna_add_tests(lacuna::lacuna lacuna::interop lacuna::libstb lacuna::libzip ZLIB::ZLIB)

# Other people's files are not part of the project, so their tests are off unless asked for, as they are here.
add_test(NAME interop_shared_data COMMAND interop_data_tests --test-suite=shared_data --no-skip
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(interop_shared_data PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no folder")
