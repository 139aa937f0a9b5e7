corun_add_part(corun_model SOURCES occupancy.cpp)
