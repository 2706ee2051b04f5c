find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lacuna_add_program(lacuna_command SOURCES ${sources} LIBRARIES lacuna::interop CLI11::CLI11)
target_compile_definitions(lacuna_command PRIVATE LACUNA_VERSION="${PROJECT_VERSION}")
# Nearly all of its compile time would go to optimising the command-line parser.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(lacuna_command PROPERTIES OUTPUT_NAME lacuna INSTALL_RPATH $ORIGIN/${libraries})
install(TARGETS lacuna_command)
