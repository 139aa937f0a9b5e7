include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ CORUN_HAVE_STATIC_LIBSTDCXX)

# What runs inside the corun command.
corun_add_part(corun_intercept SOURCES allocations.cpp child.cpp environment.cpp)
file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/corun)
target_compile_definitions(corun_intercept PRIVATE CORUN_HOOKS_FROM_PROGRAM="${installed}")

# A library of OpenCL hooks lists these objects among its sources, so that it exports the entry
# points.
corun_add_part(corun_intercept_opencl SOURCES opencl/entry_points.cpp opencl/routes.cpp)
target_include_directories(corun_intercept_opencl SYSTEM PRIVATE ${CORUN_OPENCL_INCLUDE_DIR})
corun_without_sanitizer_runtime(corun_intercept_opencl)

# Adds a library that is loaded into the user's program. It exports only the extern "C" functions
# that are marked visible. The target corun_record_x makes libcorun-record-x.so. One that
# holds parts of libcorun is SANITIZED as they are, so a sanitized build of it loads only into a
# sanitized program.
function(corun_add_hook_library target)
  cmake_parse_arguments(PARSE_ARGV 1 hooks SANITIZED "" "SOURCES;USES")
  add_library(${target} MODULE ${hooks_SOURCES})
  corun_configure(${target})
  if(NOT hooks_SANITIZED)
    corun_without_sanitizer_runtime(${target})
  endif()
  # A symbol that is missing would otherwise show only in the user's program.
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  target_link_libraries(${target} PRIVATE ${hooks_USES})
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hooks.map)
  # It is never unloaded, because threads run its code as they end.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},--exclude-libs=ALL,--as-needed,--gc-sections,-z,nodelete)
  # Preloading the system's libstdc++ would displace a newer one that the program brings.
  if(CORUN_HAVE_STATIC_LIBSTDCXX)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
  string(REPLACE "_" "-" name ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS ${exports}
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/corun COMPONENT runtime)
  set_property(GLOBAL APPEND PROPERTY CORUN_HOOK_LIBRARIES ${target})
endfunction()
