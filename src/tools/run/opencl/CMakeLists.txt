# Every process of a run gets this library, which loads the other at its first OpenCL call.
corun_add_hook_library(corun_run_opencl
  SOURCES front.cpp $<TARGET_OBJECTS:corun_intercept_opencl> USES ${CMAKE_DL_LIBS})
target_include_directories(corun_run_opencl PRIVATE ${PROJECT_SOURCE_DIR}/src)
# It is preloaded, so each hook can read its thread's route without a call of the dynamic linker.
target_compile_options(corun_run_opencl PRIVATE -ftls-model=initial-exec)

corun_add_hook_library(corun_run_opencl_core SANITIZED
  SOURCES command_hooks.cpp device.cpp event_hooks.cpp interposer.cpp kernel_code.cpp launch_hooks.cpp
    object_hooks.cpp proxies.cpp repeated_launch.cpp window.cpp
  USES corun_run_client corun_runtime corun_opencl)

foreach(target corun_run_opencl corun_run_opencl_core)
  target_include_directories(${target} SYSTEM PRIVATE ${CORUN_OPENCL_INCLUDE_DIR})
endforeach()
