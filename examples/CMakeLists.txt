find_package(CLI11 REQUIRED)

function(lacuna_add_example source)
  get_filename_component(name ${source} NAME_WE)
  lacuna_add_program(${name} SOURCES ${source} LIBRARIES lacuna::lacuna CLI11::CLI11 ${ARGN})
  # Nearly all of an example's compile time would go to optimising its command-line parser.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

# Each source here is one program. One that needs more has a folder with its own CMakeLists.txt.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  lacuna_add_example(${source} lacuna::interop)
endforeach()

# This one is a tool in its own right.
get_target_property(libraries lacuna_command INSTALL_RPATH)
set_target_properties(impute_csv PROPERTIES INSTALL_RPATH ${libraries})
install(TARGETS impute_csv)

file(GLOB projects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(project IN LISTS projects)
  get_filename_component(folder ${project} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
