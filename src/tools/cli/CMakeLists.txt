# All three are used as headers only, so the programs run where they are not installed.
find_package(fmt REQUIRED)
find_path(CORUN_CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(CORUN_RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

# What corun and corun-bench share. Each of them links libcorun in its own way.
corun_add_part(corun_cli SOURCES open_device.cpp program.cpp USES fmt::fmt-header-only)
target_include_directories(corun_cli SYSTEM PUBLIC
  ${CORUN_CLI11_INCLUDE_DIR} ${CORUN_RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(corun_cli PRIVATE CORUN_VERSION="${PROJECT_VERSION}")

corun_add_program(corun
  SOURCES devices.cpp explain.cpp explained.cpp inspect.cpp main.cpp probe.cpp ranks.cpp
    record.cpp report.cpp run.cpp
  USES corun_cli corun_explain corun_html corun_inspect corun_probe)
if(CORUN_HAVE_RECORD)
  target_link_libraries(corun PRIVATE corun_record_session corun_run_session)
endif()

# `corun run` delays a program by the start of this one, most of which is dynamic linking. So it has
# its own copies of libcorun and libstdc++. Sanitizers need the shared libstdc++, and in a wheel
# only the shared libcorun has the run path that leads to NVRTC.
if(CORUN_HAVE_STATIC_LIBSTDCXX AND NOT SKBUILD AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  target_sources(corun PRIVATE $<TARGET_OBJECTS:corun_library>)
  target_link_libraries(corun PRIVATE corun_runtime)
  target_link_options(corun PRIVATE -static-libstdc++ LINKER:--gc-sections,--as-needed)
  # CMake would pad the build's run path with empty entries, which stand for the current folder.
  set_target_properties(corun PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
else()
  target_link_libraries(corun PRIVATE corun::corun)
endif()

get_property(recorders GLOBAL PROPERTY CORUN_HOOK_LIBRARIES)
if(recorders)
  add_dependencies(corun ${recorders})
endif()
set_target_properties(corun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 is slow to optimise. Only its start matters, by which `corun run` delays a program.
foreach(target corun corun_cli)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
endforeach()
