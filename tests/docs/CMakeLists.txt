# For each page of the manual with C++ in it, <page>.cpp includes the blocks as <page>.inc and checks what they compute.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME_WE)
  string(TOLOWER ${name} name)
  lacuna_extract_blocks(${page} cpp ${name}.inc)
  file(SIZE ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc size)
  if(size GREATER 1 AND NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
    message(FATAL_ERROR "No test compiles the code of ${page}. Add tests/docs/${name}.cpp.")
  endif()
endforeach()

lacuna_add_tests(lacuna::lacuna $<TARGET_NAME_IF_EXISTS:lacuna::interop> $<TARGET_NAME_IF_EXISTS:lacuna::mpi>)
target_include_directories(docs_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

lacuna_test_example(masked_gradient "0\\. +0\\. +.\n .-0\\.75 +0\\. +..")
lacuna_test_example(fit_ode "from the truth: [0-2]\\.[0-9] standard errors" --output ${CMAKE_CURRENT_BINARY_DIR}/fit_ode.svg)
lacuna_test_example(graph_roundtrip "from the saved graph: -?0\\.000[0-9] \\(true: 0\\)")
