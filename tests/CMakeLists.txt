find_package(GTest REQUIRED)
include(GoogleTest)

if(CORUN_PRECOMPILE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  include(${PROJECT_SOURCE_DIR}/cmake/PrecompiledHeaders.cmake)
  cmake_language(DEFER CALL corun_share_precompiled_headers)
endif()

if(CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  add_compile_definitions(CORUN_SANITIZED)
endif()

# A GoogleTest program whose cases, skipped ones too, are reported one by one.
function(corun_add_test target)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES;PROPERTIES")
  corun_add_program(${target} SOURCES ${test_SOURCES}
    USES ${test_USES} GTest::gmock GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # GoogleTest's macros take longer to optimise than most tests take to run.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  # With Clang for the host, nvcc finds GoogleTest's cases unused, and its own headers' functions.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--diag-suppress=177;-Xcompiler=-Wno-unused-function>")
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES TIMEOUT 300 ${test_PROPERTIES})
endfunction()

function(corun_parse_json_in target)
  target_include_directories(${target} SYSTEM PRIVATE ${CORUN_RAPIDJSON_INCLUDE_DIR})
  # RapidJSON 1.1.0's document.h has an ill-formed template, which nothing instantiates.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 19)
    target_compile_options(${target} PRIVATE
      -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20)
  endif()
endfunction()

corun_add_test(unit_tests
  SOURCES batch/opencl_c_test.cpp graph/analyser_test.cpp model/occupancy_test.cpp
    model/toolkit_occupancy_test.cpp plan/batch_speeds_test.cpp plan/host_ranges_test.cpp
    plan/planner_test.cpp plan/schedule_cache_test.cpp
    plan/tuning_test.cpp runtime/bounds_test.cpp runtime/pool_test.cpp runtime/fast_path_test.cpp
  USES corun::corun corun_hal corun_opencl_c)
target_include_directories(unit_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

corun_add_test(footprint_memo_tests SOURCES runtime/footprint_memo_test.cpp
  ../src/runtime/allocation_cache.cpp ../src/runtime/footprint_memo.cpp USES corun_hal)

# By itself, so that it is quick to build again with ThreadSanitizer.
corun_add_test(host_side_tests SOURCES runtime/host_side_test.cpp ../src/hal/staging.cpp
  USES corun_support)

# The same objects also run on the stand-in for Metal.
add_library(conformance_suite OBJECT conformance/error_test.cpp conformance/fixture.cpp
  conformance/check_pointers_test.cpp conformance/check_test.cpp
  conformance/host_data_test.cpp conformance/launch_test.cpp conformance/loop_test.cpp
  conformance/fork_test.cpp conformance/memory_test.cpp conformance/random_program_test.cpp conformance/time_test.cpp
  conformance/upload_order_test.cpp)
corun_configure(conformance_suite)
target_include_directories(conformance_suite PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(conformance_suite PRIVATE GTest::gmock)
# Watching the frames of functions that have returned doubles the time of a test, so the asan preset
# turns that off. It stays on here, where held work could point into such a frame.
corun_add_test(conformance_tests SOURCES conformance/backends.cpp
  USES conformance_suite corun::corun PROPERTIES ENVIRONMENT_MODIFICATION
    ASAN_OPTIONS=string_append::detect_stack_use_after_return=1)

add_subdirectory(api)
add_subdirectory(batch)
add_subdirectory(corpus)
add_subdirectory(cuda)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(metal)
add_subdirectory(opencl)
add_subdirectory(ptx_interpreter)
add_subdirectory(rounding)
if(CORUN_HAVE_CUDA)
  add_subdirectory(escapes EXCLUDE_FROM_ALL)
endif()
if(CORUN_TOOLS)
  add_subdirectory(cli)
  add_subdirectory(explain)
  add_subdirectory(html)
  add_subdirectory(inspect)
  add_subdirectory(metal_tools)
  add_subdirectory(probe)
  if(CORUN_HAVE_RECORD)
    add_subdirectory(record)
    add_subdirectory(record_cuda)
    add_subdirectory(record_opencl)
    add_subdirectory(run_opencl)
  else()
    add_test(NAME Record.All COMMAND ${CMAKE_COMMAND} -E echo "skipped: recording needs Linux")
    set_tests_properties(Record.All PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
  endif()
  add_subdirectory(run_cuda)
  add_subdirectory(trace)
endif()
add_subdirectory(package)

add_test(NAME Manual.ShowsCodeThatRuns COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/docs/check.py)
