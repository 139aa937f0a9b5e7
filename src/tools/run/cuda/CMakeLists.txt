if(NOT CORUN_HAVE_CUDA OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()
find_file(CORUN_CUDA_DRIVER_STUB libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR}/stubs NO_DEFAULT_PATH)
if(NOT CORUN_CUDA_DRIVER_STUB)
  message(STATUS "The toolkit has no stub of libcuda.so: building corun run without CUDA")
  return()
endif()

# The hooks export every function that the toolkit's stub of the driver does.
file(STRINGS ${CORUN_CUDA_DRIVER_STUB} names REGEX "^cu[A-Z][A-Za-z0-9_]+$")
list(REMOVE_DUPLICATES names)
set(exports "")
set(index 0)
foreach(name ${names})
  string(APPEND exports "CORUN_EXPORT(${name}, ${index})\n")
  math(EXPR index "${index} + 1")
endforeach()
file(CONFIGURE OUTPUT corun_cuda_exports.inc CONTENT "${exports}")

# The hooks depend on this empty library, and audit.cpp turns its name into the real driver's path.
set(alias corun-cuda-driver)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(corun_cuda_driver_alias SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(corun_cuda_driver_alias PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${alias})

corun_add_hook_library(corun_run_cuda SANITIZED
  SOURCES calls.cpp context_state.cpp driver.cpp entry_points.cpp footprint_cache.cpp hooks.cpp
          images.cpp interposer.cpp issuer.cpp kernel_table.cpp overtaking.cpp
          pageable_copier.cpp pass_through.cpp
          program_kernel.cpp stream_table.cpp window_policy.cpp work_translator.cpp
  USES corun_run_client corun_run_protocol corun_runtime corun_cuda)
target_include_directories(corun_run_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(corun_run_cuda PRIVATE -Wl,--no-as-needed corun_cuda_driver_alias -Wl,--as-needed)
# A call that passes through reaches the driver's function by a pointer of a more general type.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang AND CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  target_compile_options(corun_run_cuda PRIVATE -fno-sanitize=function)
endif()
# With the driver's soname, the hooks are found first by whatever asks for the driver later.
target_link_options(corun_run_cuda PRIVATE LINKER:-soname,libcuda.so.1,-e,corun_redirect)
set_target_properties(corun_run_cuda PROPERTIES SKIP_BUILD_RPATH ON)

corun_add_hook_library(corun_run_audit SOURCES audit.cpp)
target_include_directories(corun_run_audit PRIVATE ${PROJECT_SOURCE_DIR}/src)
# Every process loads its own copy of whatever this library needs, which would include libgcc.
target_compile_options(corun_run_audit PRIVATE -fno-exceptions)
foreach(target corun_run_audit corun_run_cuda corun_run_session)
  target_compile_definitions(${target} PRIVATE
    CORUN_DRIVER_ALIAS="${alias}" CORUN_HOOKS_FILE="libcorun-run-cuda.so")
endforeach()
