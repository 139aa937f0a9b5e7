# The tests of `corun run` on CUDA. They run on the stand-in driver, and on a GPU if there is one.

if(NOT CORUN_HAVE_CUDA OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_test(NAME RunCuda.All COMMAND ${CMAKE_COMMAND} -E echo "skipped: it needs Linux and CUDA")
  set_tests_properties(RunCuda.All PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
  return()
endif()

add_custom_command(OUTPUT kernels.fatbin
  COMMAND ${CMAKE_CUDA_COMPILER} --fatbin --generate-code=arch=compute_75,code=compute_75
    ${CMAKE_CURRENT_SOURCE_DIR}/subject/kernels.cu -o kernels.fatbin
  DEPENDS subject/kernels.cu subject/kernels.hpp)
add_custom_target(run_subject_kernels DEPENDS kernels.fatbin)

add_library(run_subject OBJECT subject/failure_scenarios.cpp subject/generator.cpp
  subject/launch_scenarios.cpp subject/launcher.cpp subject/main.cpp subject/memory.cpp subject/memory_scenarios.cpp
  subject/process_scenarios.cpp subject/scenario.cpp subject/stream_scenarios.cpp
  subject/waiting_scenarios.cpp)
corun_configure(run_subject)
target_include_directories(run_subject PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(run_subject SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(run_subject PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
# It is not under test. Its programs still link the sanitizers' runtime, which the hooks need.
target_compile_options(run_subject PRIVATE -O0 -fno-sanitize=all)
add_dependencies(run_subject run_subject_kernels)

corun_add_program(subject_opened SOURCES subject/opened.cpp USES run_subject)
corun_add_program(subject_linked SOURCES subject/linked.cpp USES run_subject cuda_stand_in_driver)
# It gets the stand-in only through LD_LIBRARY_PATH, and otherwise the real driver.
set_target_properties(subject_linked PROPERTIES SKIP_BUILD_RPATH ON)

corun_add_program(overtaker SOURCES overtaker.cpp USES corun::corun cuda_stand_in_driver)
target_compile_options(overtaker PRIVATE -O0 -g1)

file(CONFIGURE OUTPUT static_tls.cpp CONTENT "thread_local char bytes[3000]; char* own() { return bytes; }")
add_library(static_tls MODULE ${CMAKE_CURRENT_BINARY_DIR}/static_tls.cpp)
target_compile_options(static_tls PRIVATE -ftls-model=initial-exec -fno-sanitize=all)
target_link_options(static_tls PRIVATE -fno-sanitize=all)

corun_add_test(run_cuda_tests
  SOURCES backlog_test.cpp command_test.cpp disk_cache_test.cpp hold_policy_test.cpp unchanged_test.cpp
    ${PROJECT_SOURCE_DIR}/src/tools/run/cuda/calls.cpp ${PROJECT_SOURCE_DIR}/src/tools/run/hold_policy.cpp
  USES corun_run_session)
corun_parse_json_in(run_cuda_tests)
target_compile_definitions(run_cuda_tests PRIVATE CORUN_PROGRAMS="../..")
add_dependencies(run_cuda_tests overtaker static_tls subject_linked subject_opened)
