#include "run_opencl/scene.hpp"

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <thread>

#include "kernel/fatbin/mapped_file.hpp"
#include "support/text.hpp"
#include "tools/run/counts.hpp"

namespace corun::test {
namespace {

constexpr const char* shared_source = R"(
kernel void absorb(global uint* out, global const uint* in, uint salt) {
  size_t i = get_global_id(0);
  out[i] = out[i] * 31 + in[i] + salt;
}
kernel void scribble(global const uint* p, uint salt) {
  size_t i = get_global_id(0);
  ((global uint*)p)[i] = p[i] * 33 + salt;
}
kernel void reverse(global uint* out, local uint* scratch) {
  scratch[get_local_id(0)] = out[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
})";

const cl_event* list_of(const Events& waits) { return waits.empty() ? nullptr : waits.data(); }

}  // namespace

void check(cl_int status, cl_int expected, std::source_location place) {
  if (status == expected) return;
  throw std::runtime_error{
      text(place.file_name(), ':', place.line(), ": status ", status, " instead of ", expected)};
}

Rig::Rig() {
  cl_platform_id platform = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  std::array<char, 1024> name{};
  check(clGetDeviceInfo(device, CL_DEVICE_NAME, name.size(), name.data(), nullptr));
  is_oclgrind = std::string_view{name.data()}.starts_with("Oclgrind");
  is_nvidia = std::string_view{name.data()}.starts_with("NVIDIA");
  check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr));
  is_pocl = std::string_view{name.data()} == "Portable Computing Language";
  context = create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  program = build(shared_source);
  absorb = create(clCreateKernel, program, "absorb");
  scribble = create(clCreateKernel, program, "scribble");
  reverse = create(clCreateKernel, program, "reverse");
  check(clSetKernelArg(reverse, 1, group * sizeof(cl_uint), nullptr));
}

cl_program Rig::build(const char* source, const char* options) const {
  cl_program made = create(clCreateProgramWithSource, context, 1, &source, nullptr);
  check(clBuildProgram(made, 1, &device, options, nullptr, nullptr));
  return made;
}

const Rig& rig() {
  static const Rig one;
  return one;
}

void launch(cl_command_queue queue, cl_kernel kernel, cl_event* event, const Events& waits) {
  check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &words, &group,
                               static_cast<cl_uint>(waits.size()), list_of(waits), event));
}

cl_int status_of(cl_event event) {
  return info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

bool comes_true(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{100});
  }
  return true;
}

bool is_under_corun() { return std::getenv(run::folder_variable) != nullptr; }

std::uint64_t batched_launches() {
  const char* const folder = std::getenv(run::folder_variable);
  if (folder == nullptr) return 0;
  std::uint64_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    if (!entry.path().filename().string().starts_with(run::counts_prefix)) continue;
    const fatbin::MappedFile file{entry.path()};
    const auto& counts = *reinterpret_cast<const run::Counts*>(file.bytes().data());
    for (const run::KernelCounts& kernel : std::span{counts.kernels}.first(counts.kernel_count)) {
      total += kernel.batched_launches.get();
    }
  }
  return total;
}

void Scene::SetUp() {
  queue_ = new_queue();
  zeros_ = new_buffer();
  for (std::size_t i = 0; i < count; ++i) {
    for (cl_uint word = 0; word < words; ++word)
      expected_[i].push_back(word + 100 * static_cast<cl_uint>(i));
    buffers_[i] = new_buffer(expected_[i]);
  }
  batched_before_ = batched_launches();
}

void Scene::TearDown() {
  for (cl_command_queue queue : own_queues_) check(clFinish(queue));
  for (std::size_t i = 0; i < count; ++i) EXPECT_EQ(read(buffers_[i]), expected_[i]) << i;
  // `--check` tries batches only on the side.
  if (is_under_corun() && !IsSkipped() && std::getenv("CORUN_CHECK") == nullptr) {
    EXPECT_EQ(batched_launches() > batched_before_, expects_batch_);
  }
  for (cl_event event : own_events_) {
    if (event != nullptr) check(clReleaseEvent(event));
  }
  for (cl_mem buffer : own_buffers_) check(clReleaseMemObject(buffer));
  for (cl_command_queue queue : own_queues_) check(clReleaseCommandQueue(queue));
}

cl_command_queue Scene::new_queue(cl_command_queue_properties properties) {
  return own_queues_.emplace_back(
      create(clCreateCommandQueue, rig().context, rig().device, properties));
}

cl_mem Scene::new_buffer(Words initial, cl_mem_flags flags) {
  return own_buffers_.emplace_back(create(clCreateBuffer, rig().context,
                                          flags | CL_MEM_COPY_HOST_PTR,
                                          initial.size() * sizeof(cl_uint), initial.data()));
}

cl_event* Scene::new_event() { return &own_events_.at(event_count_++); }

void Scene::wave(cl_command_queue on, cl_event* event, const Events& waits) {
  for (std::size_t i = 0; i < count; ++i) {
    set_arguments(rig().absorb, buffers_[i], zeros_, ++salt_);
    launch(on, rig().absorb, i + 1 == count ? event : nullptr, waits);
    for (cl_uint& word : expected_[i]) word = word * 31 + salt_;
  }
}

Words Scene::read(cl_mem buffer, const Events& waits) const {
  Words found(words);
  check(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, 0, bytes, found.data(),
                            static_cast<cl_uint>(waits.size()), list_of(waits), nullptr));
  return found;
}

}  // namespace corun::test
