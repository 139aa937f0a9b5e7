// Plain OpenCL calls that the corpus programs share.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include <corun/opencl.hpp>

#include "support/errors.hpp"

namespace corun::corpus {

template <class Handle>
using Own = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

inline void require(cl_int status, const char* action) {
  if (status != CL_SUCCESS) reject("cannot ", action, ": status ", status);
}

template <class T, class Get, class... Keys>
T ask(Get get, Keys... keys) {
  T answer{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  require(get(keys..., sizeof(T), static_cast<void*>(&answer), nullptr), "query an object");
  return answer;
}

template <class Get, class... Keys>
std::string ask_text(Get get, Keys... keys) {
  std::size_t size = 0;
  require(get(keys..., 0, nullptr, &size), "query an object");
  std::string answer(size, '\0');
  require(get(keys..., size, answer.data(), nullptr), "query an object");
  return answer.substr(0, answer.find('\0'));
}

/// With descriptions of the kernels' parameters.
inline Own<cl_program> build(cl_context context, const std::string& source, std::string options) {
  const char* characters = source.c_str();
  Own<cl_program> program{clCreateProgramWithSource(context, 1, &characters, nullptr, nullptr),
                          clReleaseProgram};
  options += " -cl-kernel-arg-info";
  require(clBuildProgram(program.get(), 0, nullptr, options.c_str(), nullptr, nullptr),
          "build a program");
  return program;
}

}  // namespace corun::corpus
