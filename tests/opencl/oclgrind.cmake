if(NOT OCLGRIND)
  message("skipped: no Oclgrind")
  return()
endif()

set(log ${SUITE}.oclgrind.log)
file(REMOVE ${log})
set(ENV{CORUN_TEST_SEEDS} 3)
execute_process(COMMAND ${OCLGRIND} --data-races --log ${log} ${SUITE} --gtest_brief=1
  --gtest_filter=-*/cuda COMMAND_ERROR_IS_FATAL ANY)
file(READ ${log} findings)
if(findings)
  message(FATAL_ERROR "${findings}")
endif()
