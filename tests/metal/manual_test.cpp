// The code that the manual shows for Metal, and Metal's objects in the C API.

#include <corun/corun.h>
#include <gtest/gtest.h>

#include <corun/metal.hpp>

#include "backends/metal/api.hpp"

namespace corun::testing {
namespace {

constexpr const char* scale_source = R"(
  kernel void scale(device float* x, constant float& k, uint i [[thread_position_in_grid]]) {
    x[i] *= k;
  })";

TEST(MetalManual, RunsAThousandLaunchesInPlace) {
  corun::Device gpu = corun::Device::open("metal:0");
  corun::Kernel scale = gpu.compile(scale_source, "scale");
  corun::Buffer<float> x = gpu.alloc<float>(32'000);
  corun::Queue queue{gpu};
  queue.fill(x, 1.0F);
  for (std::size_t i = 0; i < x.size(); i += 32)  // 1,000 launches that may overlap
    queue.launch(scale, corun::items(32), corun::inout(x.slice(i, 32)), 2.0F);
  queue.finish();
  float first = x.host_view()[0];  // read in place
  EXPECT_EQ(first, 2);
}

TEST(MetalManual, BorrowsAProgramsOwnObjects) {
  const metal::AutoreleasePool pool;
  const Device opened = Device::open("metal:0");
  MTL::Device* const mtl_device = metal::device(opened);
  const auto commands = NS::TransferPtr(mtl_device->newCommandQueue());
  const auto memory = NS::TransferPtr(mtl_device->newBuffer(16, MTL::ResourceStorageModeShared));
  MTL::CommandQueue* const mtl_queue = commands.get();
  MTL::Buffer* const mtl_buffer = memory.get();
  auto* const values = static_cast<float*>(memory->contents());
  std::fill_n(values, 4, 1.5F);

  corun::Device gpu = corun::metal::borrow(mtl_device);
  corun::Kernel scale = gpu.compile(scale_source, "scale");
  corun::Buffer<float> x = corun::metal::borrow<float>(gpu, mtl_buffer);
  corun::Queue queue{gpu};
  queue.on(mtl_queue, [&] { queue.launch(scale, corun::items(x.size()), corun::inout(x), 2.0F); });
  queue.call([](MTL::CommandBuffer*) { /* Encode, but do not commit. */ }, corun::inout(x));
  queue.finish();
  EXPECT_EQ(values[3], 3);

  corun_device* device = nullptr;
  corun_buffer* buffer = nullptr;
  corun_queue* c_queue = nullptr;
  ASSERT_EQ(corun_metal_borrow_device(mtl_device, &device), CORUN_OK);
  ASSERT_EQ(corun_metal_borrow_buffer(device, mtl_buffer, &buffer), CORUN_OK);
  ASSERT_EQ(corun_queue_create(device, CORUN_STRATEGY_AUTOMATIC, 0, &c_queue), CORUN_OK);
  const auto clear = [](corun_queue* own, void* all) {
    const float zero = 0;
    return corun_queue_fill(own, corun_slice(static_cast<corun_buffer*>(all), 0, 16), &zero, 4);
  };
  EXPECT_EQ(corun_queue_on(c_queue, mtl_queue, clear, buffer, nullptr), CORUN_OK);
  corun_queue_release(c_queue);
  corun_buffer_release(buffer);
  corun_device_release(device);
  EXPECT_EQ(values[3], 0);
}

}  // namespace
}  // namespace corun::testing
