include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/onefold)

install(TARGETS onefold onefold_accumulator EXPORT onefold-targets)
install(DIRECTORY include/onefold TYPE INCLUDE)
install(EXPORT onefold-targets NAMESPACE onefold:: DESTINATION ${package_dir})
if(ONEFOLD_CLI)
  install(TARGETS onefold_cli)
endif()

configure_package_config_file(cmake/onefold-config.cmake.in onefold-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(onefold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/onefold-config.cmake ${PROJECT_BINARY_DIR}/onefold-config-version.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
