# The component that find_package(lacuna COMPONENTS interop) asks for.
include(${CMAKE_CURRENT_LIST_DIR}/lacuna-interop-dependencies.cmake)
if(lacuna_interop_missing)
  set(lacuna_NOT_FOUND_MESSAGE "lacuna::interop needs the development files of ${lacuna_interop_missing}")
else()
  include(${CMAKE_CURRENT_LIST_DIR}/lacuna-interop-targets.cmake)
endif()
