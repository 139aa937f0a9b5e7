# What libcorun needs. Drivers are loaded at run time, so only their headers are looked for.

find_package(Threads REQUIRED)
# Khronos's headers on macOS too, where Homebrew keeps them off the search path.
find_path(CORUN_OPENCL_INCLUDE_DIR CL/cl.h PATH_SUFFIXES opt/opencl-headers/include REQUIRED)
if(APPLE)
  set(OpenCL_INCLUDE_DIR ${CORUN_OPENCL_INCLUDE_DIR} CACHE PATH "For FindOpenCL")
endif()

# Recording rests on ELF, /proc and the dynamic linker of Linux.
string(COMPARE EQUAL ${CMAKE_SYSTEM_NAME} Linux CORUN_HAVE_RECORD)

set(CORUN_HAVE_CUDA OFF)
if(CORUN_CUDA AND NOT APPLE)
  find_package(CUDAToolkit 12.4 QUIET)
  if(CUDAToolkit_FOUND)
    set(CORUN_HAVE_CUDA ON)
  else()
    message(STATUS "No CUDA toolkit (12.4 or later): building without the CUDA back end")
  endif()
endif()

# Only the benchmark, the examples and the tests hold kernels, so only they need nvcc.
if(CORUN_HAVE_CUDA AND ((CORUN_TOOLS AND (CORUN_BENCH OR CORUN_EXAMPLES)) OR CORUN_TESTS))
  if(NOT DEFINED CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # PTX for every GPU since Turing, and machine code with its own PTX for Hopper.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90)
  endif()
  enable_language(CUDA)
endif()

# Elsewhere than on Apple systems, the headers serve only the tests' stand-in for Metal.
set(CORUN_HAVE_METAL OFF)
if(CORUN_METAL)
  find_path(CORUN_METAL_CPP_DIR Metal/Metal.hpp HINTS ${PROJECT_SOURCE_DIR}/.cache/metal-cpp
    NO_CMAKE_FIND_ROOT_PATH DOC "Apple's metal-cpp: the folder that holds Metal/Metal.hpp")
  if(CORUN_METAL_CPP_DIR)
    if(NOT EXISTS ${CORUN_METAL_CPP_DIR}/Metal/Metal.hpp)
      message(FATAL_ERROR "CORUN_METAL_CPP_DIR: there is no ${CORUN_METAL_CPP_DIR}/Metal/Metal.hpp")
    endif()
    add_library(corun_metal_cpp INTERFACE IMPORTED)
    target_include_directories(corun_metal_cpp SYSTEM INTERFACE ${CORUN_METAL_CPP_DIR})
    if(APPLE)
      set(CORUN_HAVE_METAL ON)
      target_link_libraries(corun_metal_cpp INTERFACE
        "-framework Metal" "-framework Foundation" "-framework CoreFoundation" objc)
    endif()
  elseif(APPLE)
    message(WARNING "No metal-cpp: building without the Metal back end. "
      "Run scripts/get-metal-cpp, or set CORUN_METAL_CPP_DIR.")
  endif()
endif()

# nvcc compresses the PTX that it embeds with one of these two.
foreach(name zstd lz4)
  find_path(CORUN_${name}_INCLUDE_DIR ${name}.h REQUIRED)
  find_library(CORUN_${name}_LIBRARY ${name} REQUIRED)
  add_library(corun_${name} INTERFACE IMPORTED)
  target_include_directories(corun_${name} INTERFACE ${CORUN_${name}_INCLUDE_DIR})
  target_link_libraries(corun_${name} INTERFACE ${CORUN_${name}_LIBRARY})
endforeach()
