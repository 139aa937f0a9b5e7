find_package(fmt REQUIRED)
# Besides the public API, it measures each GPU API directly, with the back ends' wrappers. The
# program that uses it links libcorun.
corun_add_part(corun_probe
  SOURCES advice.cpp native.cpp opencl_harness.cpp portable.cpp probe.cpp
  USES corun_opencl corun_cuda corun_metal fmt::fmt-header-only)
target_include_directories(corun_probe SYSTEM PRIVATE ${CORUN_OPENCL_INCLUDE_DIR})
target_compile_definitions(corun_probe PRIVATE CL_TARGET_OPENCL_VERSION=120)
if(CORUN_HAVE_CUDA)
  target_sources(corun_probe PRIVATE cuda_harness.cpp)
  target_include_directories(corun_probe SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(corun_probe PRIVATE cuda_absent.cpp)
endif()
if(CORUN_HAVE_METAL)
  target_sources(corun_probe PRIVATE metal/harness.cpp metal/submitter.cpp)
else()
  target_sources(corun_probe PRIVATE metal_absent.cpp)
  corun_compile_alone(metal_absent.cpp)
endif()
corun_compile_alone(cuda_harness.cpp)
