find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)

# What is recorded. Calls keep their lines, and none becomes a jump.
function(corun_configure_recorded target)
  target_include_directories(${target} SYSTEM PRIVATE ${CORUN_OPENCL_INCLUDE_DIR})
  target_compile_options(${target} PRIVATE -g -O0)
  corun_without_sanitizer_runtime(${target})
endfunction()

corun_add_program(opencl_scenes
  SOURCES programs/commands.cpp programs/endings.cpp programs/main.cpp programs/observed.cpp
    programs/order.cpp
  USES OpenCL::OpenCL Threads::Threads)
corun_add_program(opencl_opener SOURCES programs/opener.cpp USES ${CMAKE_DL_LIBS})
corun_add_program(opencl_launch_cost SOURCES programs/launch_cost.cpp USES OpenCL::OpenCL)
foreach(module plugin disguise)
  add_library(opencl_${module} MODULE programs/${module}.cpp)
  corun_configure(opencl_${module})
endforeach()
target_link_libraries(opencl_plugin PRIVATE OpenCL::OpenCL)
set(recorded opencl_scenes opencl_opener opencl_launch_cost opencl_plugin opencl_disguise)
foreach(target ${recorded})
  corun_configure_recorded(${target})
endforeach()
configure_file(programs/arrays.py arrays.py COPYONLY)

corun_add_test(record_opencl_tests
  SOURCES clients_test.cpp commands_test.cpp hooking_test.cpp parts_test.cpp recording.cpp
    unchanged_test.cpp
  USES corun_record_clock corun_trace)
corun_parse_json_in(record_opencl_tests)
target_compile_options(record_opencl_tests PRIVATE -O0)
add_dependencies(record_opencl_tests corun corun_record_opencl ${recorded})

# Relative to the test program, so that a build folder still works after it is moved.
file(RELATIVE_PATH programs ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR})
target_compile_definitions(record_opencl_tests PRIVATE CORUN_PROGRAMS="${programs}")
