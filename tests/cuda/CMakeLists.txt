add_test(NAME Cuda.OurKernelsAreBuiltForThisMachine
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/architectures.cmake)

if(NOT CORUN_HAVE_CUDA)
  add_test(NAME Cuda.All COMMAND ${CMAKE_COMMAND} -E echo "skipped: built without the CUDA toolkit")
  set_tests_properties(Cuda.All PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
  return()
endif()

function(add_kernels target kind)
  add_library(${target} ${kind} ${ARGN})
  corun_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE corun::corun)
  set_target_properties(${target} PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
endfunction()

add_kernels(cuda_test_library SHARED library.cu)
add_kernels(cuda_test_stripped SHARED stripped_library.cu)
target_link_options(cuda_test_stripped PRIVATE -s)
add_kernels(cuda_test_unfused OBJECT unfused.cu)
target_compile_options(cuda_test_unfused PRIVATE -Xptxas=--fmad=false)
add_kernels(cuda_test_without_ptx OBJECT without_ptx.cu without_ptx_stateful.cu)
set_target_properties(cuda_test_without_ptx PROPERTIES CUDA_ARCHITECTURES OFF)
# Machine code runs on later minor versions too, so one for each generation serves every GPU.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE codes)
string(REGEX MATCHALL "[0-9]+0\n|75" architectures "${codes}")
foreach(architecture ${architectures})
  string(STRIP ${architecture} architecture)
  target_compile_options(cuda_test_without_ptx PRIVATE
    --generate-code=arch=compute_${architecture},code=sm_${architecture})
endforeach()

# These reach inside, to put a changed driver under the real back end.
corun_add_test(cuda_driver_tests SOURCES driver_calls_test.cpp host_memory_test.cpp
  other_gpus_test.cpp $<TARGET_OBJECTS:corun_library>
  USES corun_runtime corun_cuda corun_metal corun_opencl)
target_include_directories(cuda_driver_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

corun_add_test(cuda_tests SOURCES bare_arguments_test.cu batching_test.cu borrow_test.cu
  c_fast_path_test.cu capture_test.cu origin_test.cu reset_test.cu rounding_test.cu
  fast_path_test.cu
  USES corun::corun cuda_test_library cuda_test_stripped cuda_test_unfused cuda_test_without_ptx)
set_source_files_properties(bare_arguments_test.cu PROPERTIES COMPILE_OPTIONS --extended-lambda)

add_subdirectory(stand_in)
add_subdirectory(on_stand_in)
