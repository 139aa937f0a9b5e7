corun_add_test(probe_test SOURCES advice_test.cpp method_test.cpp
  USES corun_probe corun::corun)
