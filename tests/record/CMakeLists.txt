# Its name marks it as a recorder, whose frames are not the user's. It has a client of its own.
add_library(corun_fake_api SHARED fake_api.cpp)
corun_configure(corun_fake_api)
target_include_directories(corun_fake_api PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(corun_fake_api PRIVATE corun_record_client)
set_target_properties(corun_fake_api PROPERTIES CXX_VISIBILITY_PRESET hidden)

corun_add_program(fake_program SOURCES fake_program.cpp fake_records.cpp
  USES corun_fake_api corun_record_client)
target_compile_options(fake_program PRIVATE -g)
# The same with its debug information in a file of its own, with none, and with no symbols either.
add_custom_command(TARGET fake_program POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug fake_program fake_split.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=fake_split.debug fake_program fake_split
  COMMAND ${CMAKE_OBJCOPY} --strip-debug fake_program fake_symbols
  COMMAND ${CMAKE_OBJCOPY} --strip-all fake_program fake_stripped)

corun_add_test(record_tests
  SOURCES explain_test.cpp parts_test.cpp record_test.cpp signals_test.cpp sites_test.cpp
  USES corun_record_session corun_trace_testing)
# Nothing here is hot, and GoogleMock is slow to optimise.
target_compile_options(record_tests PRIVATE -O0)
corun_parse_json_in(record_tests)
add_dependencies(record_tests corun fake_program)
file(RELATIVE_PATH programs ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR})
target_compile_definitions(record_tests PRIVATE
  CORUN_PROGRAMS="${programs}" CORUN_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")

if(CORUN_HAVE_CUDA)
  corun_add_part(fake_runtime SOURCES fake_runtime.cpp USES corun_fake_api)
  target_compile_options(fake_runtime PRIVATE -O0 -g0)
  foreach(level O0 O2)
    corun_add_program(launches_${level} SOURCES launches.cu USES fake_runtime)
    target_compile_options(launches_${level} PRIVATE -g -Xcompiler=-${level})
    set_target_properties(launches_${level} PROPERTIES CUDA_RUNTIME_LIBRARY None
      CUDA_ARCHITECTURES 90)
    add_custom_command(TARGET launches_${level} POST_BUILD
      COMMAND ${CMAKE_OBJCOPY} --strip-debug launches_${level} launches_${level}_symbols)
    add_dependencies(record_tests launches_${level})
  endforeach()
endif()
