find_package(doctest REQUIRED)

add_library(lacuna_test_main OBJECT support/main.cpp)
target_link_libraries(lacuna_test_main PUBLIC doctest::doctest hwy::hwy)
target_compile_definitions(lacuna_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# Tests spend their time in the library, so optimising their own code would only slow the build.
add_compile_options(-O0)

# The program and test `<folder>_tests`, from every source in the calling folder. It runs from the project's root.
function(lacuna_add_tests)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  lacuna_add_program(${folder}_tests SOURCES ${sources} LIBRARIES lacuna_test_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
