corun_add_part(corun_runtime
  SOURCES allocation_cache.cpp batch_sample.cpp device_state.cpp footprint_memo.cpp footprints.cpp
    ordering.cpp plan_state.cpp queue_state.cpp submission_tracker.cpp tuner.cpp work_builder.cpp
    check/checker.cpp check/declarations.cpp check/findings.cpp check/operation.cpp
    check/sequence_check.cpp check/shadow_memory.cpp map/chunks.cpp map/map.cpp
  USES corun_hal)
if(CORUN_HAVE_CUDA)
  find_path(CORUN_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(CORUN_HAVE_CUDA AND CORUN_NVTX_INCLUDE_DIR)
  target_compile_definitions(corun_runtime PRIVATE CORUN_HAVE_NVTX)
  target_include_directories(corun_runtime SYSTEM PRIVATE ${CORUN_NVTX_INCLUDE_DIR})
  target_link_libraries(corun_runtime PUBLIC ${CMAKE_DL_LIBS})
endif()
