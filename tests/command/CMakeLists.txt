if(TARGET lacuna_command)
  add_test(NAME command COMMAND ${PROJECT_SOURCE_DIR}/scripts/python ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py)
  set_tests_properties(command PROPERTIES ENVIRONMENT LACUNA=$<TARGET_FILE:lacuna_command>)
endif()
