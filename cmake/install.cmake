# The files that find_package(lacuna) and pkg-config read, and the licence. None holds an absolute path.
include(CMakePackageConfigHelpers)

if(BUILD_SHARED_LIBS)
  set(static FALSE)
else()
  set(static TRUE)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lacuna)
install(TARGETS lacuna EXPORT lacuna)
install(EXPORT lacuna NAMESPACE lacuna:: FILE lacuna-targets.cmake DESTINATION ${package_folder})
foreach(component interop mpi)
  if(TARGET lacuna::${component})
    install(EXPORT lacuna-${component} NAMESPACE lacuna:: FILE lacuna-${component}-targets.cmake
            DESTINATION ${package_folder})
  endif()
endforeach()

configure_package_config_file(cmake/lacuna-config.cmake.in lacuna-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(lacuna-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lacuna-config.cmake ${PROJECT_BINARY_DIR}/lacuna-config-version.cmake
        DESTINATION ${package_folder})

# Installs <name>.pc. What only static libraries need goes in the public fields, so that nobody needs --static.
function(lacuna_install_pkg_config name description)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "REQUIRES;LIBRARIES;STATIC_REQUIRES;STATIC_LIBRARIES")
  if(static)
    list(APPEND arg_REQUIRES ${arg_STATIC_REQUIRES})
    list(APPEND arg_LIBRARIES ${arg_STATIC_LIBRARIES})
  endif()
  list(JOIN arg_REQUIRES ", " requires)
  list(JOIN arg_LIBRARIES " -l" libraries)
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/lacuna.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

lacuna_install_pkg_config(lacuna ${PROJECT_DESCRIPTION}
                          REQUIRES eigen3 fmt LIBRARIES lacuna_nn lacuna_autodiff lacuna_ops lacuna_core
                          STATIC_REQUIRES libhwy STATIC_LIBRARIES pthread)
if(TARGET lacuna::interop)
  lacuna_install_pkg_config(lacuna-interop "Lacuna's readers and writers of other systems' files"
                            REQUIRES lacuna LIBRARIES lacuna_interop
                            STATIC_REQUIRES libzip protobuf zlib STATIC_LIBRARIES csv onnx_proto stb)
endif()
if(TARGET lacuna::mpi)
  lacuna_install_pkg_config(lacuna-mpi "Lacuna's data-parallel training, to compile with mpicxx"
                            REQUIRES lacuna LIBRARIES lacuna_mpi)
endif()

install(FILES debugger/lacuna_printers.py DESTINATION ${CMAKE_INSTALL_DATADIR}/lacuna/gdb)

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lacuna)
# Debian looks for this name, and its slim images drop every other document.
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lacuna RENAME copyright)
