find_package(doctest REQUIRED)
include(code_blocks.cmake)

add_library(lacuna_test_main OBJECT support/main.cpp)
target_link_libraries(lacuna_test_main PUBLIC doctest::doctest hwy::hwy)
# With Clang 22 and later, doctest would name cases by their lines, which collide where files compile as one unit.
target_compile_definitions(lacuna_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_COUNTER=__COUNTER__)

# Replaces operator new, in the suites that count or limit their use of the heap.
add_library(lacuna_test_heap OBJECT support/heap.cpp)
lacuna_configure_target(lacuna_test_heap)
target_compile_features(lacuna_test_heap PRIVATE cxx_std_20)

# Tests spend their time in the library, so optimising their own code would only slow the build.
add_compile_options(-O0)

# The object library `name`, from those sources of the calling folder that match the patterns, for other suites too.
function(lacuna_share_test_sources name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  lacuna_configure_target(${name})
  target_link_libraries(${name} PRIVATE lacuna_test_main lacuna::lacuna)
  set(shared_sources ${shared_sources} ${sources} PARENT_SCOPE)
endfunction()

# A program and its test, from the other sources in and below the calling folder. In tests/nn/layers they are
# `nn_layers_tests` and `nn_layers`. It runs from the project's root.
function(lacuna_add_tests)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER ${folder} folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${shared_sources})
  lacuna_add_program(${folder}_tests SOURCES ${sources} LIBRARIES lacuna_test_main ${ARGN})
  lacuna_compile_by_folder(${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# Each example runs briefly, and must end on a result that shows that it learnt. It has one thread, as other tests
# hold the other cores.
function(lacuna_test_example name last_line)
  if(TARGET ${name})
    add_test(NAME example_${name} COMMAND ${name} ${ARGN})
    set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${last_line}\n$"
                                                    ENVIRONMENT LACUNA_NUM_THREADS=1)
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt nn/*/CMakeLists.txt interop/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
