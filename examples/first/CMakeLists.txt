cmake_minimum_required(VERSION 3.22)
project(first LANGUAGES CXX)

find_package(corun 0.1 REQUIRED)
add_executable(first main.cpp)
target_link_libraries(first PRIVATE corun::corun)
