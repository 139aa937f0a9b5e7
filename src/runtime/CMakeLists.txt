corun_add_part(corun_runtime
  SOURCES collector.cpp decision.cpp device.cpp device_state.cpp map/chunks.cpp map/map.cpp memory.cpp parcel.cpp plan_state.cpp pool.cpp
    queue.cpp queue_state.cpp ticket.cpp timeline.cpp trial.cpp
  USES corun_plan corun_support)
