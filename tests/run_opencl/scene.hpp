// The fixture of the scenes. A scene is a plain OpenCL program that checks what the specification
// promises, so it must pass both by itself and under `corun run`.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_icd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace corun::test {

using Words = std::vector<cl_uint>;
using Events = std::vector<cl_event>;

/// Every launch has this many work-items, one for each word of a buffer.
inline constexpr std::size_t words = 32;
inline constexpr std::size_t bytes = words * sizeof(cl_uint);
inline constexpr std::size_t group = 8;

/// Throws unless the status is the expected one.
void check(cl_int status, cl_int expected = CL_SUCCESS,
           std::source_location place = std::source_location::current());

/// Calls a function whose last parameter takes its status.
template <class Create, class... Arguments>
auto create(Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto made = function(arguments..., &status);
  check(status);
  return made;
}

template <class Value, class Query, class... Subject>
Value info(Query query, Subject... subject) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
  check(query(subject..., sizeof value, static_cast<void*>(&value), nullptr));
  return value;
}

template <class... Values>
void set_arguments(cl_kernel kernel, Values... values) {
  cl_uint index = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
  (check(clSetKernelArg(kernel, index++, sizeof values, static_cast<const void*>(&values))), ...);
}

/// The first device, and the kernels that the scenes share.
struct Rig {
  Rig();
  [[nodiscard]] cl_program build(const char* source, const char* options = "") const;

  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
  cl_kernel absorb = nullptr;    ///< It does `out[i] = out[i] * 31 + in[i] + salt`.
  cl_kernel scribble = nullptr;  ///< It does `p[i] = p[i] * 33 + salt` through a pointer to const.
  cl_kernel reverse = nullptr;   ///< It reverses each work-group's words through local memory.
  bool is_oclgrind = false;
  bool is_pocl = false;
  bool is_nvidia = false;  ///< Its driver answers a few invalid calls otherwise than others do.
};
const Rig& rig();

void launch(cl_command_queue queue, cl_kernel kernel, cl_event* event = nullptr,
            const Events& waits = {});
cl_int status_of(cl_event event);
/// Polls for a minute at most, and returns whether the condition came to hold.
bool comes_true(const std::function<bool()>& condition);

bool is_under_corun();
/// Returns how many of this process's launches `corun run` has put into batches so far.
std::uint64_t batched_launches();

/// A queue, and some buffers with the words that each should hold. In the end the buffers are
/// compared with those words, and under `corun run` some launches must have been batched.
class Scene : public ::testing::Test {
 protected:
  static constexpr std::size_t count = 4;

  void SetUp() override;
  void TearDown() override;

  /// The scene releases what these make.
  cl_command_queue new_queue(cl_command_queue_properties properties = 0);
  cl_mem new_buffer(Words initial = Words(words), cl_mem_flags flags = CL_MEM_READ_WRITE);
  cl_event* new_event();

  /// Launches `absorb` on each buffer. The launches are independent, and `event` is the last one's.
  void wave(cl_command_queue on, cl_event* event = nullptr, const Events& waits = {});
  void wave() { wave(queue_); }
  [[nodiscard]] Words read(cl_mem buffer, const Events& waits = {}) const;

  /// Says that `corun run` should batch none of the scene's launches.
  void expect_no_batch() { expects_batch_ = false; }

  cl_command_queue queue_ = nullptr;
  cl_mem zeros_ = nullptr;
  std::array<cl_mem, count> buffers_{};
  std::array<Words, count> expected_;

 private:
  std::vector<cl_command_queue> own_queues_;
  std::vector<cl_mem> own_buffers_;
  std::array<cl_event, 16> own_events_{};
  std::size_t event_count_ = 0;
  cl_uint salt_ = 0;
  std::uint64_t batched_before_ = 0;
  bool expects_batch_ = true;
};

}  // namespace corun::test
