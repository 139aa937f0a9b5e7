# `cmake --install` gives a prefix that can be moved, for find_package(corun) and pkg-config.
# `cpack` makes a .deb of it. A wheel takes the component "runtime" alone.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/corun)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)

set_target_properties(corun_library PROPERTIES EXPORT_NAME corun)
install(TARGETS corun_library EXPORT corun_targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/corun TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/corun)

# The library's dependencies are all private, so the exported target is the whole package.
install(EXPORT corun_targets NAMESPACE corun:: FILE corunConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(corunConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/corunConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/corun.pc.in corun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/corun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(program corun corun-bench)
  if(CORUN_TOOLS AND TARGET ${program})
    # A program with its own copy of the library need not find the shared one.
    get_target_property(libraries ${program} LINK_LIBRARIES)
    if(NOT corun_runtime IN_LIST libraries)
      set_target_properties(${program} PROPERTIES INSTALL_RPATH ${CORUN_ORIGIN}/${bin_to_lib})
    endif()
    install(TARGETS ${program} COMPONENT runtime)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL AND NOT APPLE)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The corun maintainers")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  # Drivers are loaded at run time, so no tool can see that one is wanted.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1, pocl-opencl-icd | opencl-icd")
  include(CPack)
endif()
