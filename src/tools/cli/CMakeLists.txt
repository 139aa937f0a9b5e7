# All three are used as headers only, so the programs run where they are not installed.
find_package(fmt REQUIRED)
find_path(CORUN_CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(CORUN_RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

# What corun and corun-bench share.
corun_add_part(corun_cli SOURCES open_device.cpp program.cpp USES corun::corun fmt::fmt-header-only)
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
get_property(recorders GLOBAL PROPERTY CORUN_HOOK_LIBRARIES)
if(recorders)
  add_dependencies(corun ${recorders})
endif()
set_target_properties(corun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 is slow to optimise. Only its start matters, by which `corun run` delays a program.
foreach(target corun corun_cli)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
endforeach()
