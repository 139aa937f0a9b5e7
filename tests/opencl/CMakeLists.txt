find_package(OpenCL REQUIRED)
corun_add_test(opencl_tests SOURCES borrow_test.cpp USES corun::corun OpenCL::OpenCL)
target_compile_definitions(opencl_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
