# The Python module. pip builds it, through pyproject.toml.
if(NOT SKBUILD_PROJECT_VERSION STREQUAL PROJECT_VERSION)
  message(FATAL_ERROR "pyproject.toml and CMakeLists.txt give different versions")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arguments.cpp src/device.cpp src/launches.cpp src/memory.cpp src/module.cpp src/queue.cpp)
corun_configure(_core)
target_link_libraries(_core PRIVATE corun::corun)
set_target_properties(_core PROPERTIES INSTALL_RPATH ${CORUN_ORIGIN}/lib)
install(TARGETS _core DESTINATION . COMPONENT python)
