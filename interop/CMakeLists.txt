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
install(FILES ${PROJECT_SOURCE_DIR}/cmake/lacuna-interop.cmake ${PROJECT_SOURCE_DIR}/cmake/lacuna-interop-dependencies.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lacuna)
add_subdirectory(command)
