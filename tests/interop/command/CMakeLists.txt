if(NOT TARGET lacuna_command)
  return()
endif()

add_test(NAME command COMMAND ${PROJECT_SOURCE_DIR}/scripts/python -B -m unittest
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(command PROPERTIES ENVIRONMENT LACUNA=$<TARGET_FILE:lacuna_command>)
if(TARGET impute_csv)
  set_property(TEST command APPEND PROPERTY ENVIRONMENT IMPUTE_CSV=$<TARGET_FILE:impute_csv> LACUNA_NUM_THREADS=1)
  set_property(TEST command APPEND PROPERTY ENVIRONMENT TRANSFER_LEARN=$<TARGET_FILE:transfer_learn>)
endif()
add_test(NAME tables COMMAND ${PROJECT_SOURCE_DIR}/scripts/python -B ${CMAKE_CURRENT_SOURCE_DIR}/tables/check_tables.py
                             $<TARGET_FILE:lacuna_command>)

lacuna_test_example(impute_csv "interpolation +0\\.(39|4).*as used +0\\.[12][0-9]+ +-" --steps 600 --output
                    ${CMAKE_CURRENT_BINARY_DIR}/weather.csv)
lacuna_test_example(pose_denoise "denoised RMSE: position 0\\.02[0-9]+, velocity 0\\.0[01][0-9]+, limb length 0\\.0[23][0-9]+"
                    --output ${CMAKE_CURRENT_BINARY_DIR}/pose.png)
lacuna_test_example(finetune_onnx "saved model: 0\\.00[0-9]+ \\(before: 0\\.[12][0-9]+\\)" --output
                    ${CMAKE_CURRENT_BINARY_DIR}/finetuned.onnx)
