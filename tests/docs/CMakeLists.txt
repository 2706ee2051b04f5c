# For each page of the manual with C++ in it, <page>.cpp runs the blocks and checks what they compute. It includes them
# in one of two forms:
#   <page>.inc       The blocks as they are.
#   <page>.body.inc  The same without main's first and last lines, so that they are the statements of a test. That suits
#                    a page with one program, whose later blocks go on at the end of main.
# <page>.program.cpp is the page's text up to the end of its first main, as a reader would paste it.
function(lacuna_split_main name)
  file(READ ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc code)
  string(FIND "${code}" "int main() {\n" start)
  if(start GREATER -1)
    string(SUBSTRING "${code}" 0 ${start} head)
    string(REGEX MATCH "int main\\(\\) {\n(.*)$" rest "${code}")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "\n}\n" end)
    string(SUBSTRING "${rest}" 0 ${end} body)
    math(EXPR end "${end} + 2")
    string(SUBSTRING "${rest}" ${end} -1 later)
    file(CONFIGURE OUTPUT ${name}.body.inc CONTENT "@head@@body@@later@" @ONLY)
    file(CONFIGURE OUTPUT ${name}.program.cpp CONTENT "@head@int main() {\n@body@\n}\n" @ONLY)
  endif()
endfunction()

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME_WE)
  string(TOLOWER ${name} name)
  lacuna_extract_blocks(${page} cpp ${name}.inc)
  file(SIZE ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc size)
  if(size GREATER 1 AND NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
    message(FATAL_ERROR "No test compiles the code of ${page}. Add tests/docs/${name}.cpp.")
  endif()
  lacuna_split_main(${name})
endforeach()

lacuna_add_tests(lacuna::lacuna $<TARGET_NAME_IF_EXISTS:lacuna::interop> $<TARGET_NAME_IF_EXISTS:lacuna::mpi>)
target_include_directories(docs_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(docs_tests PRIVATE LACUNA_DOCS_FOLDER="${PROJECT_SOURCE_DIR}/docs")

# The test `name`, which runs one class of test_commands.py with the variables that follow.
function(lacuna_test_commands name class)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/python -B ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py ${class})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "LACUNA_NUM_THREADS=1;${ARGN}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  set(programs PROGRAMS=${PROJECT_BINARY_DIR}/bin)
  if(TARGET impute_csv)
    lacuna_add_program(docs_export SOURCES ${CMAKE_CURRENT_BINARY_DIR}/export.program.cpp
                                   LIBRARIES lacuna::lacuna lacuna::interop)
    lacuna_test_commands(docs_commands Tools ${programs})
  endif()
  if(TARGET lacuna::mpi)
    lacuna_add_program(docs_scaling SOURCES ${CMAKE_CURRENT_BINARY_DIR}/scaling.program.cpp LIBRARIES lacuna::mpi)
    # Open MPI leaks.
    lacuna_test_commands(mpi_docs_commands Ranks ${programs} LSAN_OPTIONS=detect_leaks=0)
  endif()
  lacuna_test_commands(package_docs_commands Install PREFIX=${PROJECT_BINARY_DIR}/tests/package/scratch/prefix
                       SOURCES=${CMAKE_CURRENT_BINARY_DIR} CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}")
  set_tests_properties(package_docs_commands PROPERTIES FIXTURES_REQUIRED package_install)
endif()

lacuna_test_example(masked_gradient "0\\. +0\\. +.\n .-0\\.75 +0\\. +..")
lacuna_test_example(fit_ode "from the truth: [0-2]\\.[0-9] standard errors" --output ${CMAKE_CURRENT_BINARY_DIR}/fit_ode.svg)
lacuna_test_example(graph_roundtrip "from the saved graph: -?0\\.000[0-9] \\(true: 0\\)")
