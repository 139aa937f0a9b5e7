find_package(GTest REQUIRED)
include(GoogleTest)

# A GoogleTest program whose cases, skipped ones too, are reported one by one.
function(corun_add_test target)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  corun_add_program(${target} SOURCES ${test_SOURCES}
    USES ${test_USES} GTest::gmock GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(batch)
if(CORUN_TOOLS)
  add_subdirectory(cli)
endif()
add_subdirectory(package)
