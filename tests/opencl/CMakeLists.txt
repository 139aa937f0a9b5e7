find_package(OpenCL REQUIRED)
corun_add_test(opencl_tests SOURCES batching_test.cpp borrow_test.cpp c_api_test.cpp
  manual_test.cpp USES corun::corun OpenCL::OpenCL)
target_sources(opencl_tests PRIVATE check_test.cpp)
target_compile_definitions(opencl_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)

# Oclgrind simulates a device, and writes to its log what a real one would let pass.
find_program(CORUN_OCLGRIND oclgrind)
set(seeds 3)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  set(seeds 1)
endif()
foreach(suite opencl_tests conformance_tests)
  add_test(NAME Oclgrind.${suite} COMMAND ${CMAKE_COMMAND} -DOCLGRIND=${CORUN_OCLGRIND} -DSEEDS=${seeds}
    -DSUITE=$<TARGET_FILE:${suite}> -P ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.cmake)
  set_tests_properties(Oclgrind.${suite} PROPERTIES TIMEOUT 300
    SKIP_REGULAR_EXPRESSION "skipped: no Oclgrind")
endforeach()
