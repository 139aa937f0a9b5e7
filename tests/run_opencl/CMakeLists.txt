find_package(OpenCL REQUIRED)
corun_add_program(run_opencl_scenes
  SOURCES event_scenes.cpp generated_scenes.cpp kernel_scenes.cpp memory_scenes.cpp
    repeated_scenes.cpp scene.cpp
  USES corun_fatbin OpenCL::OpenCL GTest::gmock GTest::gtest_main)
target_include_directories(run_opencl_scenes PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(run_opencl_scenes PRIVATE -O0)
add_dependencies(run_opencl_scenes corun)

corun_add_test(run_opencl_registry_tests SOURCES registry_test.cpp USES corun_support)

# Runs the scenes that match a filter in one process, behind the words that follow.
function(add_scenes way filter)
  add_test(NAME RunOpenCl.${way} COMMAND env XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache ${ARGN}
    $<TARGET_FILE:run_opencl_scenes> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(RunOpenCl.${way} PROPERTIES TIMEOUT 120)
endfunction()

set(run $<TARGET_FILE:corun> run)
set(forced CORUN_STRATEGY=batch ${run})
add_scenes(WithoutCorun *)
add_scenes(Batched Scene.* ${forced} --)
add_scenes(WithoutLayers Scene.* ${forced} -- env -u OPENCL_LAYERS)
add_scenes(AsALayerAlone Scene.* ${forced} -- env -u LD_PRELOAD)
add_scenes(Checked Scene.* CORUN_TEST_SEEDS=1 ${run} --check --)
add_scenes(NativeKernel LastScene.ANativeKernel* ${forced} --)
add_scenes(Extension LastScene.AnEventServesAnExtension* ${forced} --)
add_scenes(Exit LastScene.HoldingEnds* ${forced} --)
add_scenes(Unforced UnforcedScene.* ${run} --)
add_scenes(OneDriverThread OneThreadScene.* POCL_MAX_PTHREAD_COUNT=1 ${run} --)

find_program(CORUN_OCLGRIND oclgrind)
if(CORUN_OCLGRIND)
  add_scenes(Oclgrind Scene.* CORUN_TEST_SEEDS=2 CORUN_STRATEGY=batch ${CORUN_OCLGRIND} --data-races ${run} --)
  # Each of its findings names a kernel. See tests/opencl/oclgrind.cmake for the sanitizer's options.
  set_tests_properties(RunOpenCl.Oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel: "
    ENVIRONMENT_MODIFICATION
      ASAN_OPTIONS=string_append::malloc_context_size=0:detect_leaks=0:new_delete_type_mismatch=0)
else()
  add_test(NAME RunOpenCl.Oclgrind COMMAND ${CMAKE_COMMAND} -E echo "skipped: no Oclgrind")
  set_tests_properties(RunOpenCl.Oclgrind PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endif()

set(sanitizer_runtime "")
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=address)
  set(runtime libasan.so)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${runtime}
    OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
foreach(client ClBlast ClFft PyOpenCl)
  add_test(NAME RunOpenCl.${client} COMMAND env XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache
    python3 ${CMAKE_CURRENT_SOURCE_DIR}/clients.py ${client} $<TARGET_FILE:corun> ${sanitizer_runtime})
  set_tests_properties(RunOpenCl.${client} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()

# The benchmark's plain program checks its own results.
add_test(NAME RunOpenCl.PlainProgram COMMAND env XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache
  ${forced} -- $<TARGET_FILE:plain_opencl> all small)
