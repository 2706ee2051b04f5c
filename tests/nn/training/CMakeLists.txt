lacuna_add_tests(lacuna::lacuna)

set(tutorial ${PROJECT_SOURCE_DIR}/docs/how-to/training.md)
lacuna_test_example(sequence_regression "test RMSE: 0\\.00[0-9]+ \\(mean rate: 0\\.05[0-9]+\\)" --epochs 5)
# The frequencies of that page's characters alone give 3.4.
lacuna_test_example(char_model "validation loss: 2\\.[0-9]+" ${tutorial} --layers 1 --width 32 --context 16 --steps 1500)
if(EXISTS /usr/share/datasets/fashion-mnist)
  lacuna_test_example(inpaint "hidden-pixel RMSE: 0\\.1[0-4][0-9]+ \\(per-pixel mean: 0\\.29[0-9]+\\)" --steps 100)
  lacuna_test_example(classify "test accuracy: (8[89]|9.)\\.[0-9]+%" --epochs 1)
endif()
if(TARGET char_model)
  add_test(NAME example_interrupt COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interrupt.sh $<TARGET_FILE:char_model> ${tutorial}
                                          --layers 1 --width 16 --context 16 --steps 100000)
  set_tests_properties(example_interrupt PROPERTIES TIMEOUT 300 ENVIRONMENT LACUNA_NUM_THREADS=1)
  add_test(NAME example_text_forms COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/text_forms.sh $<TARGET_FILE:char_model>)
  set_tests_properties(example_text_forms PROPERTIES ENVIRONMENT LACUNA_NUM_THREADS=1)
endif()
