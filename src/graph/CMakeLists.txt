corun_add_part(corun_graph SOURCES analyser.cpp cells.cpp history.cpp sorter.cpp)
