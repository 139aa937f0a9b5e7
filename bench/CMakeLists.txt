find_library(CORUN_OPENCL_LIBRARY OpenCL REQUIRED)

# The method, apart from any device, so that tests can run it on variants of their own.
corun_add_part(corun_bench_method SOURCES measure.cpp race.cpp run/compare.cpp workload.cpp)
target_include_directories(corun_bench_method PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(corun_bench_method SYSTEM PRIVATE ${CORUN_RAPIDJSON_INCLUDE_DIR})

corun_add_part(corun_bench
  SOURCES
    corun_ways.cpp million.cpp print_json.cpp print_text.cpp run.cpp run/programs.cpp
    host/maps.cpp host/pipelines.cpp
    opencl/backend.cpp opencl/baselines.cpp opencl/link.cpp
  USES corun_bench_method corun_cli corun::corun Threads::Threads ${CORUN_OPENCL_LIBRARY})
target_compile_definitions(corun_bench PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(corun_bench SYSTEM PRIVATE ${CORUN_OPENCL_INCLUDE_DIR})

# OpenCL compiles the kernels' text at run time.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cuh)
file(READ kernels.cuh kernel_source)
file(CONFIGURE OUTPUT generated/kernel_source.hpp @ONLY
  CONTENT "inline constexpr const char* kernel_source = R\"source(@kernel_source@)source\";\n")
target_include_directories(corun_bench SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(CORUN_HAVE_CUDA)
  target_sources(corun_bench PRIVATE
    apps/adam.cpp apps/cublas.cpp apps/graphs.cpp apps/memory.cpp apps/multigrid.cpp
    apps/recipes.cpp apps/script.cpp apps/streams.cpp apps/unbatched.cpp apps/video.cpp
    apps/video_kernels.cu cliffs/cases.cpp cliffs/cliffs.cpp cliffs/kernels.cu cuda/backend.cpp
    cuda/baselines.cpp cuda/kernels.cu cuda/link.cpp peers/peers.cpp)
  target_link_libraries(corun_bench PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  target_compile_definitions(corun_bench PRIVATE CORUN_CUBLAS_PATH="${CUDA_cublas_LIBRARY}")

  set(CORUN_PEERS "" CACHE PATH "A prefix with CCCL and Taskflow, for corun-bench to race them")
  if(CORUN_PEERS)
    corun_add_part(corun_bench_peers SOURCES peers/cudastf.cpp peers/taskflow.cu
      USES corun_bench_method CUDA::cudart_static CUDA::cuda_driver)
    # CMake 3.25.1 does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set_target_properties(corun_bench_peers PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
    corun_compile_alone(peers/cudastf.cpp)
    target_include_directories(corun_bench_peers SYSTEM BEFORE PRIVATE
      ${CORUN_PEERS}/include/cccl ${CORUN_PEERS}/include)
    target_link_libraries(corun_bench PRIVATE corun_bench_peers)
    target_compile_definitions(corun_bench PRIVATE CORUN_BENCH_PEERS)
  endif()
else()
  target_sources(corun_bench PRIVATE cuda_absent.cpp)
endif()

if(CORUN_HAVE_METAL)
  target_sources(corun_bench PRIVATE metal/backend.cpp metal/host_add.cpp)
  target_link_libraries(corun_bench PRIVATE corun_probe)
else()
  target_sources(corun_bench PRIVATE metal_absent.cpp)
endif()
corun_compile_alone(cuda_absent.cpp metal_absent.cpp)

corun_add_program(corun-bench SOURCES main.cpp USES corun_bench)
set_target_properties(corun-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 is slow to optimise, and nothing in this file is timed.
target_compile_options(corun-bench PRIVATE -O0)

# The plain programs, which corun-bench looks for in this build folder.
function(add_plain_program name)
  corun_add_program(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

add_plain_program(plain_opencl SOURCES run/plain_opencl.cpp USES ${CORUN_OPENCL_LIBRARY})
target_compile_definitions(plain_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(plain_opencl SYSTEM PRIVATE
  ${CORUN_OPENCL_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(CORUN_HAVE_CUDA)
  # The tests link the same object with the stand-in for CUDA.
  add_library(plain_cuda_cases OBJECT run/plain_cuda.cu)
  corun_configure(plain_cuda_cases)
  target_include_directories(plain_cuda_cases PRIVATE ${PROJECT_SOURCE_DIR})
  add_plain_program(plain_cuda USES plain_cuda_cases)
  # Thrust and CUB are slow to compile.
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
    add_plain_program(plain_thrust SOURCES run/plain_thrust.cu)
  endif()
endif()
