include(${PROJECT_SOURCE_DIR}/cmake/lacuna-interop-dependencies.cmake)
if(lacuna_interop_missing)
  message(FATAL_ERROR "lacuna::interop needs the development files of ${lacuna_interop_missing}. "
                      "Install them, or set LACUNA_BUILD_INTEROP to OFF.")
endif()

lacuna_add_layer(interop EXPORT lacuna-interop)
target_link_libraries(lacuna_interop PUBLIC lacuna::autodiff
                                     PRIVATE lacuna::libcsv lacuna::libonnx_proto lacuna::libstb lacuna::libzip
                                             protobuf::libprotobuf ZLIB::ZLIB)
# <onnx/onnx_pb.h> has to be told how libonnx_proto was built.
set_target_properties(lacuna::libonnx_proto PROPERTIES INTERFACE_COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")

# Only date's header is used, so the installed package does not need it. Its CMake package would link the time zones.
find_path(LACUNA_date_INCLUDE_DIR date/date.h REQUIRED)
mark_as_advanced(LACUNA_date_INCLUDE_DIR)
target_include_directories(lacuna_interop SYSTEM PRIVATE ${LACUNA_date_INCLUDE_DIR})

# protoc's output is not held to our warnings.
protobuf_generate_cpp(graph_def_source graph_def_header src/tensorflow/graph_def.proto)
target_sources(lacuna_interop PRIVATE ${graph_def_source} ${graph_def_header})
target_include_directories(lacuna_interop SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${graph_def_source} PROPERTIES COMPILE_OPTIONS -w)

install(FILES ${PROJECT_SOURCE_DIR}/cmake/lacuna-interop.cmake ${PROJECT_SOURCE_DIR}/cmake/lacuna-interop-dependencies.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lacuna)
add_subdirectory(command)
