# The files that find_package(lacuna) reads.
include(CMakePackageConfigHelpers)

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
