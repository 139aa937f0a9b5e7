# The Python module. pip builds it, through pyproject.toml.
if(NOT SKBUILD_PROJECT_VERSION STREQUAL PROJECT_VERSION)
  message(FATAL_ERROR "pyproject.toml and CMakeLists.txt give different versions")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE LTO NB_SUPPRESS_WARNINGS
  src/arguments.cpp src/batch.cpp src/device.cpp src/frameworks.cpp src/launches.cpp
  src/memory.cpp src/module.cpp src/queue.cpp src/strides.cpp)
# A launch makes many short calls into Python.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_compile_options(_core PRIVATE -fno-plt)
endif()
corun_configure(_core)
target_link_libraries(_core PRIVATE corun::corun)
set_target_properties(_core PROPERTIES INSTALL_RPATH ${CORUN_ORIGIN}/lib)
install(TARGETS _core DESTINATION . COMPONENT python)

# These two look for ptxas and for CUDA's headers in NVIDIA's wheels.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_compile_definitions(corun_assembly PRIVATE CORUN_IN_WHEEL)
  target_compile_definitions(corun_cuda PRIVATE CORUN_IN_WHEEL)
endif()

# NVRTC and CUPTI are loaded by name, so a run path finds NVIDIA's wheels beside this package.
if(CORUN_HAVE_CUDA)
  if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
    set(nvrtc nvidia/cuda_nvrtc/lib)
    set(cupti nvidia/cuda_cupti/lib)
  else()
    set(nvrtc nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib)
    set(cupti ${nvrtc})
  endif()
  set_target_properties(corun_library PROPERTIES INSTALL_RPATH ${CORUN_ORIGIN}/../../${nvrtc})
  if(TARGET corun_record_cuda)
    set_target_properties(corun_record_cuda PROPERTIES
      INSTALL_RPATH ${CORUN_ORIGIN}/../../../${cupti})
  endif()
endif()
