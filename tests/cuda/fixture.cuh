#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <corun/cuda.hpp>

#include "support/expect_error.hpp"

namespace corun::testing {

inline void check(cudaError_t status) {
  ASSERT_EQ(status, cudaSuccess) << cudaGetErrorString(status);
}

/// Gives a test device memory from cudaMalloc. The test is skipped if there is no GPU.
class Cuda : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      opened_.push_back(Device::open("cuda:0"));
    } catch (const Error& error) {
      if (error.code() != Error::Code::no_device) throw;
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override {
    for (void* memory : allocations_) check(cudaFree(memory));
  }

  [[nodiscard]] const Device& gpu() const { return opened_.front(); }

  template <class T>
  T* upload(const std::vector<T>& values) {
    T* memory = nullptr;
    check(cudaMalloc(&memory, values.size() * sizeof(T)));
    allocations_.push_back(memory);
    check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
  }

  template <class T>
  static std::vector<T> download(const T* memory, std::size_t count) {
    std::vector<T> values(count);
    check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  /// Stands in for a Queue, and makes each call at once through the CUDA runtime.
  struct Direct {
    template <class... Parameters>
    void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, std::size_t shared,
                std::common_type_t<Parameters>... arguments) {
      void* pointers[] = {static_cast<void*>(&arguments)...};  // NOLINT(modernize-avoid-c-arrays)
      check(cudaLaunchKernel(kernel, grid, block, pointers, shared, nullptr));
    }
  };

  /// A job works on its own `job_size` floats. `native` and `submit` each give job number `job`.
  /// The result must equal, bit for bit, that of plain CUDA launches. Returns the report for
  /// Strategy::batch.
  std::string compare(int jobs, int job_size, const std::function<void(float*, int)>& native,
                      const std::function<void(Queue&, float*, int)>& submit) {
    std::mt19937 random{5};
    std::uniform_real_distribution<float> number{-2, 2};
    std::vector<float> input(static_cast<std::size_t>(jobs) * job_size);
    for (float& value : input) value = number(random);
    const auto bits = [&](const float* memory) {
      return download(reinterpret_cast<const std::uint32_t*>(memory), input.size());
    };

    float* const reference = upload(input);
    const auto untouched = bits(reference);
    for (int job = 0; job < jobs; ++job) native(reference + std::ptrdiff_t{job} * job_size, job);
    const auto expected = bits(reference);
    EXPECT_TRUE(expected != untouched);

    std::string report;
    for (const Strategy strategy : {Strategy::serial, Strategy::streams, Strategy::graph,
                                    Strategy::batch, Strategy::automatic}) {
      float* const data = upload(input);
      Queue queue{gpu(), strategy};
      const Plan plan = queue.record([&] {
        for (int job = 0; job < jobs; ++job)
          submit(queue, data + std::ptrdiff_t{job} * job_size, job);
      });
      queue.run(plan);
      queue.finish();
      EXPECT_TRUE(bits(data) == expected) << plan.report();
      if (strategy == Strategy::batch) report = plan.report();
    }
    return report;
  }

  /// For a kernel that takes (data, count), on grids that differ by job.
  std::string compare(void (*kernel)(float*, int), dim3 block = 64, unsigned most_blocks = 7) {
    constexpr int job_size = 4096;
    const auto grid = [=](int job) { return 1 + job % most_blocks; };
    return compare(
        200, job_size,
        [&](float* data, int job) { Direct{}.launch(kernel, grid(job), block, 0, data, job_size); },
        [&](Queue& queue, float* data, int job) {
          queue.launch(kernel, blocks(grid(job), block), inout(data, job_size), job_size);
        });
  }

 private:
  std::vector<Device> opened_;
  std::vector<void*> allocations_;
};

inline auto all_batched() { return ::testing::Not(::testing::HasSubstr("not batched")); }

}  // namespace corun::testing
