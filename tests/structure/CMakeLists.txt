add_test(NAME structure COMMAND ${PROJECT_SOURCE_DIR}/scripts/python -B -m unittest
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
