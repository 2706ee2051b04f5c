# How each of Lacuna's own targets is built. Nothing set here reaches a user's target.

function(lacuna_configure_target target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${LACUNA_WARNINGS_AS_ERRORS}>:-Werror>)
  # Private headers are included by their path from the root, such as "core/src/fail.hpp".
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# Compiles the sources of each folder as one unit, since most of a small file's time goes to its headers. So the
# private names of a folder's files must differ.
function(lacuna_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# The library lacuna::<layer>, from the calling folder's include/ and src/.
function(lacuna_add_layer layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT" "")
  if(NOT arg_EXPORT)
    set(arg_EXPORT lacuna)
  endif()
  set(target lacuna_${layer})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(${target} ${sources})
  add_library(lacuna::${layer} ALIAS ${target})
  lacuna_configure_target(${target})
  lacuna_compile_by_folder(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  # A parent project's -ffast-math would remove the handling of NaN, and its hidden visibility every shared symbol.
  target_compile_options(${target} PRIVATE -fno-fast-math -fvisibility=default)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections
                                           $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${layer} POSITION_INDEPENDENT_CODE ON INSTALL_RPATH $ORIGIN
                                             VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION})
  install(TARGETS ${target} EXPORT ${arg_EXPORT})
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

function(lacuna_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  lacuna_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()
