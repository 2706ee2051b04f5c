lacuna_add_tests(lacuna::lacuna)

# tutorial.cpp runs the C++ blocks of the tutorial, in order, as one function.
set(tutorial ${PROJECT_SOURCE_DIR}/docs/training.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tutorial})
file(READ ${tutorial} text)
set(code "")
while(text MATCHES "```cpp\n([^`]*)```(.*)")
  string(APPEND code "${CMAKE_MATCH_1}")
  set(text "${CMAKE_MATCH_2}")
endwhile()
file(CONFIGURE OUTPUT tutorial.inc CONTENT "@code@" @ONLY)
target_include_directories(training_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

lacuna_test_example(sequence_regression "test RMSE: 0\\.00[0-9]+ \\(mean rate: 0\\.05[0-9]+\\)" --epochs 5)
lacuna_test_example(char_model "validation loss: [23]\\.[0-9]+" ${tutorial} --layers 1 --width 32 --context 16 --steps 200)
if(EXISTS /usr/share/datasets/fashion-mnist)
  lacuna_test_example(inpaint "hidden-pixel RMSE: 0\\.1[0-4][0-9]+ \\(per-pixel mean: 0\\.29[0-9]+\\)" --steps 100)
  lacuna_test_example(classify "test accuracy: (8[89]|9.)\\.[0-9]+%" --epochs 1)
endif()
if(TARGET char_model)
  add_test(NAME example_interrupt COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interrupt.sh $<TARGET_FILE:char_model> ${tutorial}
                                          --layers 1 --width 16 --context 16 --steps 100000)
endif()
