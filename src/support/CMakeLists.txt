corun_add_part(corun_support SOURCES crew.cpp USES Threads::Threads)
