if(NOT CORUN_HAVE_CUDA)
  corun_add_part(corun_cuda SOURCES absent.cpp USES corun_hal)
  return()
endif()

corun_add_part(corun_cuda
  SOURCES backend.cpp batch.cpp built_in.cpp capture.cpp context.cpp driver.cpp executable.cpp
    executor.cpp function.cpp graph_builder.cpp graph_cache.cpp job_table_cache.cpp kernel.cpp
    kernel_loader.cpp memory.cpp modules.cpp nvrtc.cpp staging.cpp streams.cpp
  USES corun_hal corun_assembly ${CMAKE_DL_LIBS})
target_include_directories(corun_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
list(GET CUDAToolkit_INCLUDE_DIRS 0 headers)
target_compile_definitions(corun_cuda PRIVATE
  CORUN_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}" CORUN_CUDA_INCLUDE_DIR="${headers}")
