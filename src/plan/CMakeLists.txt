corun_add_part(corun_plan
  SOURCES candidates.cpp lanes.cpp planner.cpp report.cpp routines.cpp survey.cpp tuning.cpp
  USES corun_graph corun_model)
