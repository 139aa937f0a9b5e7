# Sample files and the fuzzers' target, for the tests of whatever takes a Trace.
corun_add_part(corun_trace_testing SOURCES fuzz.cpp samples.cpp USES corun_trace)
target_include_directories(corun_trace_testing PUBLIC ${PROJECT_SOURCE_DIR}/tests)

corun_add_test(trace_tests
  SOURCES kineto_test.cpp nsight_test.cpp read_test.cpp words_test.cpp USES corun_trace_testing)

corun_add_fuzzer(trace corun_trace_testing)
