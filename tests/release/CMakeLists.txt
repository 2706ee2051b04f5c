# What was written and saved for release d2075b2 keeps working, as docs/reference/compatibility.md promises.

# The suites that hold these files open them. The sums are those of the release's own copies.
add_test(NAME release_saved_files COMMAND sha256sum --check --strict ${CMAKE_CURRENT_SOURCE_DIR}/saved_files.sha256
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# One build is enough to show that the programs still compile and pass.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

# The release's own sources, which are never edited. Git 2.39 made the archive:
#   git archive --format=tar.gz -9 -o tests/release/d2075b2.tar.gz d2075b2 examples tests/recipes \
#     tests/package/acceptance tests/support/main.cpp tests/support/scratch_folder.hpp tests/training/interrupt.sh \
#     tests/training/text_forms.sh docs/training.md
set(archive ${CMAKE_CURRENT_SOURCE_DIR}/d2075b2.tar.gz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive})
file(SHA256 ${archive} sum)
if(NOT sum STREQUAL "aebb2249d566d551e900f7da265e2df77ac5757ac28eb99ab13708d110610a5b")
  message(FATAL_ERROR "${archive} is not the release's archive. Restore it: a program that breaks is mended in the library.")
endif()
set(release ${CMAKE_CURRENT_BINARY_DIR}/d2075b2)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${release})

# The program release_<name>. It is built as a user's is: without our private headers, and a new warning is no error.
function(lacuna_add_release_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(release_${name} ${arg_SOURCES})
  target_link_libraries(release_${name} PRIVATE lacuna::lacuna ${arg_LIBRARIES})
endfunction()

function(lacuna_add_release_test name)
  add_test(NAME release_${name} COMMAND ${ARGN})
  set_tests_properties(release_${name} PROPERTIES TIMEOUT 300 ENVIRONMENT LACUNA_NUM_THREADS=1)
endfunction()

file(GLOB recipes ${release}/tests/recipes/*.cpp)
lacuna_add_release_program(recipes SOURCES ${release}/tests/support/main.cpp ${recipes} LIBRARIES doctest::doctest)
target_include_directories(release_recipes PRIVATE ${release})
set_target_properties(release_recipes PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
lacuna_add_release_test(recipes release_recipes)

foreach(name gradients graph training)
  lacuna_add_release_program(acceptance_${name} SOURCES ${release}/tests/package/acceptance/${name}.cpp)
  lacuna_add_release_test(acceptance_${name} release_acceptance_${name})
endforeach()

if(NOT LACUNA_BUILD_EXAMPLES)
  return()
endif()
find_package(CLI11 REQUIRED)

# The program release_<name>, from examples/<path>. While today's source has the same bytes, today's program serves.
function(lacuna_add_release_example path library)
  get_filename_component(name ${path} NAME_WE)
  set(today ${PROJECT_SOURCE_DIR}/examples/${path})
  if(TARGET ${name} AND EXISTS ${today})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${today})
    file(SHA256 ${today} sum_today)
    file(SHA256 ${release}/examples/${path} sum_released)
    if(sum_today STREQUAL sum_released)
      add_executable(release_${name} ALIAS ${name})
      return()
    endif()
  endif()
  lacuna_add_release_program(${name} SOURCES ${release}/examples/${path} LIBRARIES CLI11::CLI11 ${library})
endfunction()

file(GLOB examples RELATIVE ${release}/examples ${release}/examples/*.cpp)
foreach(path IN LISTS examples)
  lacuna_add_release_example(${path} lacuna::interop)
endforeach()

# The options and the last lines below are those of the release's own tests.
function(lacuna_test_release_example name last_line)
  lacuna_add_release_test(${name} release_${name} ${ARGN})
  set_tests_properties(release_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${last_line}\n$")
endfunction()

set(text ${release}/docs/training.md)
lacuna_test_release_example(char_model "validation loss: 2\\.[0-9]+" ${text} --layers 1 --width 32 --context 16 --steps 1500)
lacuna_test_release_example(finetune_onnx "saved model: 0\\.00[0-9]+ \\(before: 0\\.[12][0-9]+\\)" --output finetuned.onnx)
lacuna_test_release_example(graph_roundtrip "from the saved graph: -?0\\.000[0-9] \\(true: 0\\)")
lacuna_test_release_example(impute_csv "cells: 0\\.[12][0-9]+ \\(column means: 0\\.99[0-9]\\)" --steps 1000 --output weather.csv)
lacuna_test_release_example(masked_gradient "0\\. +0\\. +.\n .-0\\.75 +0\\. +..")
lacuna_test_release_example(pose_denoise "denoised RMSE: position 0\\.02[0-9]+, velocity 0\\.0[01][0-9]+, limb length 0\\.0[23][0-9]+"
                            --output pose.png)
lacuna_test_release_example(sequence_regression "test RMSE: 0\\.00[0-9]+ \\(mean rate: 0\\.05[0-9]+\\)" --epochs 5)
if(EXISTS /usr/share/datasets/fashion-mnist)
  lacuna_test_release_example(classify "test accuracy: (8[89]|9.)\\.[0-9]+%" --epochs 1)
  lacuna_test_release_example(inpaint "hidden-pixel RMSE: 0\\.1[0-4][0-9]+ \\(per-pixel mean: 0\\.29[0-9]+\\)" --steps 100)
endif()
lacuna_add_release_test(interrupt ${release}/tests/training/interrupt.sh $<TARGET_FILE:release_char_model> ${text}
                        --layers 1 --width 16 --context 16 --steps 100000)
lacuna_add_release_test(text_forms ${release}/tests/training/text_forms.sh $<TARGET_FILE:release_char_model>)

if(TARGET lacuna::mpi)
  lacuna_add_release_example(data_parallel/data_parallel.cpp lacuna::mpi)
  lacuna_add_release_test(data_parallel ${PROJECT_SOURCE_DIR}/scripts/mpirun-local -n 3 $<TARGET_FILE:release_data_parallel> --epochs 3)
  set_tests_properties(release_data_parallel PROPERTIES PROCESSORS 3
                                                        PASS_REGULAR_EXPRESSION "validation RMSE: 0\\.[0-3][0-9]+ \\(ranks: 3\\)")
endif()
