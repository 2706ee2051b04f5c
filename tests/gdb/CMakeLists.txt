# Gdb cannot run a program of another machine, and the sanitizers have nothing to watch in Python.
if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

lacuna_extract_blocks(${PROJECT_SOURCE_DIR}/docs/how-to/debugging.md gdb manual_session.txt)

# Only this program has debugging information, as when a user links an installed library.
lacuna_add_program(gdb_values SOURCES values.cpp LIBRARIES lacuna::lacuna)
target_compile_options(gdb_values PRIVATE -g $<$<CXX_COMPILER_ID:Clang>:-fstandalone-debug>)
target_include_directories(gdb_values PRIVATE ${PROJECT_BINARY_DIR}/tests/docs)

add_test(NAME gdb COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay.sh ${PROJECT_SOURCE_DIR}/debugger/lacuna_printers.py
                          $<TARGET_FILE:gdb_values> manual_session.txt ${CMAKE_CURRENT_SOURCE_DIR}/session.txt)
set_tests_properties(gdb PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120 ENVIRONMENT LACUNA_NUM_THREADS=1)
