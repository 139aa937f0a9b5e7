// A thousand small calls of Thrust, of CUB and of NPP: in a stream, in a plain captured graph, and
// in a plan.

#include <thrust/execution_policy.h>
#include <thrust/transform.h>
#include <cub/device/device_reduce.cuh>
#ifdef EXAMPLE_HAS_NPP
#include <npp.h>
#endif

#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <corun/cuda.hpp>

#include "example.hpp"

struct Scramble {
  __host__ __device__ unsigned operator()(unsigned value) const { return 31 * value + 7; }
};

namespace {

constexpr std::size_t arrays = 1000;
constexpr std::size_t length = 1024;

/// `call(array, stream)` is one call of a library. It writes only that array's part of `outputs`.
template <class Call>
bool race(const char* title, const corun::Device& gpu, const corun::Buffer<unsigned>& inputs,
          const corun::Buffer<unsigned>& outputs, corun::Strategy strategy, const Call& call) {
  corun::Queue queue{gpu};
  const auto take_result = [&] {
    std::vector<unsigned> result(outputs.size());
    queue.copy(result, outputs);
    queue.fill(outputs, 0U);
    queue.finish();
    return result;
  };
  take_result();

  cudaStream_t own = nullptr;
  example::check(cudaStreamCreate(&own));
  const auto call_all = [&] {
    for (std::size_t i = 0; i < arrays; ++i) call(i, own);
  };
  const double stream_us = example::median_us([&] {
    call_all();
    example::check(cudaStreamSynchronize(own));
  });
  const std::vector<unsigned> expected = take_result();

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  example::check(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
  call_all();
  example::check(cudaStreamEndCapture(own, &graph));
  example::check(cudaGraphInstantiate(&instance, graph));
  const double graph_us = example::median_us([&] {
    example::check(cudaGraphLaunch(instance, own));
    example::check(cudaStreamSynchronize(own));
  });
  const bool graph_is_right = take_result() == expected;

  corun::Queue batching{gpu, strategy};
  const corun::Plan plan = batching.record([&] {
    for (std::size_t i = 0; i < arrays; ++i) {
      corun::cuda::capture(
          batching, corun::unordered, [=](cudaStream_t stream) { call(i, stream); },
          corun::in(inputs.slice(i * length, length)),
          corun::out(outputs.slice(i * length, length)));
    }
  });
  const double plan_us = example::median_us([&] {
    batching.run(plan);
    batching.finish();
  });

  std::cout << '\n' << title << '\n';
  example::print_time("one stream", stream_us, graph_us);
  example::print_time("plain capture", graph_us, graph_us);
  example::print_time("corun, planned once", plan_us, graph_us);
  example::check(cudaGraphExecDestroy(instance));
  example::check(cudaGraphDestroy(graph));
  example::check(cudaStreamDestroy(own));
  return graph_is_right && take_result() == expected;
}

#ifdef EXAMPLE_HAS_NPP
/// Each array is a square image. NPP's kernels go into the plan's graph as they are.
bool race_npp(const corun::Device& gpu, const corun::Buffer<unsigned>& inputs,
              const corun::Buffer<unsigned>& outputs) {
  constexpr int side = 32;
  constexpr int pitch = side * sizeof(Npp32s);
  cudaDeviceProp device{};
  example::check(cudaGetDeviceProperties(&device, 0));
  NppStreamContext context{};
  context.nMultiProcessorCount = device.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
  context.nSharedMemPerBlock = device.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = device.major;
  context.nCudaDevAttrComputeCapabilityMinor = device.minor;
  const auto* const from = reinterpret_cast<const Npp32s*>(inputs.address());
  auto* const to = reinterpret_cast<Npp32s*>(outputs.address());
  return race("nppiXorC", gpu, inputs, outputs, corun::Strategy::automatic,
              [&](std::size_t i, cudaStream_t stream) {
                NppStreamContext own = context;
                own.hStream = stream;
                if (nppiXorC_32s_C1R_Ctx(from + i * length, pitch, 0x55, to + i * length, pitch,
                                         {side, side}, own) != NPP_SUCCESS) {
                  throw std::runtime_error{"NPP refused a call"};
                }
              });
}
#endif

bool run() {
  const corun::Device gpu = corun::Device::open("cuda:0");
  std::cout << "1,000 small library calls on " << gpu.info().name << '\n';
  const corun::Buffer<unsigned> inputs = gpu.alloc<unsigned>(arrays * length);
  const corun::Buffer<unsigned> outputs = gpu.alloc<unsigned>(arrays * length);
  std::vector<unsigned> values(inputs.size());
  std::iota(values.begin(), values.end(), 0);
  corun::Queue{gpu}.copy(inputs, values);

  const unsigned* const from = inputs.address();
  unsigned* const to = outputs.address();
  const auto transform = [=](std::size_t i, cudaStream_t stream) {
    // Thrust's default policy waits, which a capture forbids.
    thrust::transform(thrust::cuda::par_nosync.on(stream), from + i * length,
                      from + (i + 1) * length, to + i * length, Scramble{});
  };
  // Each call takes its scratch memory from its own part of the outputs, after its result.
  const auto reduce = [=](std::size_t i, cudaStream_t stream) {
    std::size_t bytes = length / 2 * sizeof(unsigned);
    example::check(cub::DeviceReduce::Sum(to + i * length + length / 2, bytes, from + i * length,
                                          to + i * length, static_cast<int>(length), stream));
  };
#ifdef EXAMPLE_HAS_NPP
  if (!race_npp(gpu, inputs, outputs)) return false;
#else
  std::cout << "NPP is skipped, because this toolkit lacks it.\n";
#endif
  // This strategy waits for the batched kernels to be compiled, which the timed runs would not.
  constexpr auto batch = corun::Strategy::batch;
  return race("thrust::transform", gpu, inputs, outputs, batch, transform) &&
         race("cub::DeviceReduce::Sum", gpu, inputs, outputs, batch, reduce);
}

}  // namespace

int main() { return example::main(run); }
