# `cpack` in a build folder makes a tarball and a .deb of what that build installs.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME lacuna-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Lacuna authors")
set(CPACK_PACKAGE_DESCRIPTION "Headers and libraries for training small models inside a C++20 program.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build/|[.]git/)" "^${PROJECT_BINARY_DIR}/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# This finds what the binaries load. The list below is what a user's build needs.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(depends "g++ (>= 4:12)" libeigen3-dev "libfmt-dev (>= ${fmt_VERSION})" "libhwy-dev (>= ${hwy_VERSION})")
if(TARGET lacuna::interop)
  list(APPEND depends libcsv-dev libonnx-dev libprotobuf-dev libstb-dev libzip-dev zlib1g-dev)
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, make, pkg-config")
if(TARGET lacuna::mpi)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
endif()

include(CPack)
