# Looks for the libraries that lacuna::interop links, for its own build and for the installed package alike.
# Those that are absent are listed in lacuna_interop_missing.
set(lacuna_interop_missing "")

foreach(lacuna_package ZLIB Protobuf)
  find_package(${lacuna_package} QUIET)
  if(NOT ${lacuna_package}_FOUND)
    list(APPEND lacuna_interop_missing ${lacuna_package})
  endif()
endforeach()

# Makes the target lacuna::lib<name>, for a library that has no CMake package to rely on.
function(lacuna_find_library name header)
  find_library(LACUNA_${name}_LIBRARY ${name})
  find_path(LACUNA_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name})
  mark_as_advanced(LACUNA_${name}_LIBRARY LACUNA_${name}_INCLUDE_DIR)
  if(NOT LACUNA_${name}_LIBRARY OR NOT LACUNA_${name}_INCLUDE_DIR)
    set(lacuna_interop_missing ${lacuna_interop_missing} lib${name} PARENT_SCOPE)
  elseif(NOT TARGET lacuna::lib${name})
    add_library(lacuna::lib${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(lacuna::lib${name} PROPERTIES IMPORTED_LOCATION ${LACUNA_${name}_LIBRARY}
                                                        INTERFACE_INCLUDE_DIRECTORIES ${LACUNA_${name}_INCLUDE_DIR})
  endif()
endfunction()

lacuna_find_library(csv csv.h)
lacuna_find_library(onnx_proto onnx/onnx_pb.h)
lacuna_find_library(stb stb_image_write.h)
lacuna_find_library(zip zip.h)
list(JOIN lacuna_interop_missing ", " lacuna_interop_missing)
