# The library and its headers, with a CMake package and a pkg-config file that work from any prefix.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)

set(libraries kiln)
if(NOT BUILD_SHARED_LIBS AND TARGET kiln_asmjit)
  list(APPEND libraries kiln_asmjit)
endif()
install(TARGETS ${libraries} EXPORT kiln)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/jit/include/ TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/THIRD_PARTY_NOTICES TYPE DOC)

install(EXPORT kiln NAMESPACE kiln:: FILE kiln-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/kiln-config.cmake
              ${PROJECT_BINARY_DIR}/kiln-config-version.cmake DESTINATION ${package_dir})

# An installation has one kind of library, so a static one's needs go in Libs, not Libs.private.
if(NOT BUILD_SHARED_LIBS)
  list(APPEND libraries ${KILN_CXX_RUNTIME} ${CMAKE_DL_LIBS} pthread)
endif()
list(JOIN libraries " -l" pc_libraries)
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
