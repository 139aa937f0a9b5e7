#pragma once

#include <stdexcept>
#include <string>

#include "bench/opencl/api.hpp"
#include "kernel_source.hpp"

namespace corun::bench::opencl {

/// Compiles kernels.cuh.
inline Program build_program(const Target& target) {
  const char* source = kernel_source;
  Program program{create("clCreateProgramWithSource", clCreateProgramWithSource, target.context, 1U,
                         &source, nullptr)};
  if (clBuildProgram(program.get(), 1, &target.device, "", nullptr, nullptr) == CL_SUCCESS) {
    return program;
  }
  const auto read_log = [&](std::size_t size, char* text, std::size_t* needed) {
    check(clGetProgramBuildInfo(program.get(), target.device, CL_PROGRAM_BUILD_LOG, size, text,
                                needed),
          "clGetProgramBuildInfo");
  };
  std::size_t size = 0;
  read_log(0, nullptr, &size);
  std::string log(size, '\0');
  read_log(size, log.data(), nullptr);
  throw std::runtime_error{"the benchmark's kernels do not compile:\n" + log};
}

}  // namespace corun::bench::opencl
