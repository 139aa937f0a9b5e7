# Builds ../first with no corun installed: cmake -B build -DCORUN_URL=<the repository's URL>
cmake_minimum_required(VERSION 3.22)
project(fetch LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(corun GIT_REPOSITORY ${CORUN_URL} GIT_TAG main)
FetchContent_MakeAvailable(corun)

add_executable(first ../first/main.cpp)
target_link_libraries(first PRIVATE corun::corun)
