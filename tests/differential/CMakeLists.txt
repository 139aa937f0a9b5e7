# A project of its own, so that the default build pays nothing for it. scripts/differential and
# scripts/ptx-survey build it.
cmake_minimum_required(VERSION 3.22)
project(corun_differential LANGUAGES CXX)

add_subdirectory(../.. corun EXCLUDE_FROM_ALL)

corun_add_program(survey SOURCES survey.cpp USES corun_fatbin)

set(GPU "" CACHE STRING "The compute capability of the GPU, 90 or above")
if(NOT GPU)
  return()
endif()

find_package(CUDAToolkit 13.0 REQUIRED)
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS_RELEASE "")  # NDEBUG would take the assertions out.
enable_testing()

add_library(runner OBJECT expected.cpp main.cpp trial.cpp)
corun_configure(runner)
target_link_libraries(runner PUBLIC corun::corun CUDA::toolkit)

# One program, with its kernels built by nvcc with these options. expected.cpp uses the names.
function(add_build name)
  add_executable(${name} functions.cu groups.cu language.cu libraries.cu waiting.cu)
  target_compile_options(${name} PRIVATE -std=c++17 ${ARGN})
  target_link_options(${name} PRIVATE "$<DEVICE_LINK:${ARGN}>")
  target_link_libraries(${name} PRIVATE runner)
  if(-rdc=true IN_LIST ARGN)
    set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
  endif()
  add_test(NAME ${name} COMMAND ${name} ${name})
endfunction()

set(own -arch=sm_${GPU})
set(machine_code -gencode=arch=compute_${GPU},code=sm_${GPU})
add_build(plain ${own} -O3)
add_build(unoptimized ${own} -O0)
add_build(ptxas_unoptimized ${own} -Xptxas=-O0)
add_build(debug ${own} -G)
add_build(line_info ${own} -lineinfo)
add_build(fast_math ${own} --use_fast_math)
add_build(unfused ${own} --fmad=false)
add_build(few_registers ${own} -maxrregcount=32)
add_build(relocatable ${own} -rdc=true)
add_build(turing_ptx -arch=compute_75)
add_build(ampere_ptx -arch=compute_80)
add_build(specific ${own}a)
add_build(several -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=sm_80
  ${machine_code} -gencode=arch=compute_${GPU},code=compute_${GPU})
add_build(older_ptx ${machine_code} -gencode=arch=compute_75,code=compute_75)
add_build(no_ptx -arch=native)
add_build(stripped ${own})
target_link_options(stripped PRIVATE -s)

# A toolkit put together from Python's packages lacks the library that nvlink optimizes with.
if(EXISTS ${CUDAToolkit_BIN_DIR}/../nvvm/lib64/libnvvm.so)
  add_build(link_time ${own} -rdc=true -dlto)
  # In this build recursive_with_shared gives wrong results, natively too, while another process
  # shares the GPU.
  set_tests_properties(link_time PROPERTIES RUN_SERIAL ON)
else()
  add_test(NAME link_time COMMAND ${CMAKE_COMMAND} -E echo "skipped: no nvvm/lib64/libnvvm.so")
  set_tests_properties(link_time PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
