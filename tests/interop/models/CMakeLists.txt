if(NOT TARGET lacuna_command)
  return()
endif()

lacuna_add_tests(lacuna::lacuna lacuna::interop)

function(lacuna_check_models name)
  add_test(NAME interop_models_${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/python
           ${CMAKE_CURRENT_SOURCE_DIR}/check_models.py $<TARGET_FILE:lacuna_command> ${ARGN})
  set_tests_properties(interop_models_${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT LACUNA_NUM_THREADS=1)
endfunction()

lacuna_check_models(own ${CMAKE_CURRENT_SOURCE_DIR}/cases)
lacuna_check_models(onnx /usr/share/libonnx-testdata/data/node --at-least=648)
lacuna_check_models(onnx_newer --at-least=1480)
lacuna_check_models(dl4j ${PROJECT_SOURCE_DIR}/../shared/models/tensorflow --prefix=dl4j_ --at-least=57)
