if(NOT TARGET lacuna::interop)
  return()
endif()

find_package(Protobuf REQUIRED)
lacuna_add_tests(lacuna_op_rows lacuna_layer_catalogue lacuna_streamed_models lacuna_test_harness lacuna::interop
                 lacuna::libonnx_proto protobuf::libprotobuf)
add_test(NAME interop_export_readers COMMAND ${PROJECT_SOURCE_DIR}/scripts/python
         ${CMAKE_CURRENT_SOURCE_DIR}/check_readers.py $<TARGET_FILE:interop_export_tests>)
