# Each example checks its own result, so each is also a test. Those that stand for a project of
# their own (add.c, fetch, first, python, rust) are built and run by scripts/test-packages.
function(corun_add_example source)
  get_filename_component(name ${source} NAME_WE)
  corun_add_program(${name} SOURCES ${source} USES corun::corun ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17)
  add_test(NAME example.${name} COMMAND ${name})
  set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

corun_add_example(tiny_kernels_portable.cpp)
corun_add_example(host_add.cpp)
corun_add_example(two_frames.cpp)
# This one calls OpenCL itself, so it links the loader.
find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  corun_add_example(two_programs.cpp OpenCL::OpenCL)
endif()
if(CORUN_HAVE_CUDA)
  corun_add_example(from_streams.cu)
  corun_add_example(tiny_kernels.cu)
  corun_add_example(video.cu)
  add_subdirectory(causes)
endif()
