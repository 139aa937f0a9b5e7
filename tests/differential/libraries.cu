// CUB's block and warp primitives, and cuRAND's device API.

#include <curand_kernel.h>

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernel.cuh"

namespace corun::differential {

KERNEL(cub_reduce) {
  using Reduce = cub::BlockReduce<float, block_threads>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(own(in), 1 + extras.job % block_threads);
  if (threadIdx.x == 0) out[block_index()] = sum;
}

KERNEL(cub_load_and_scan) {
  using Load = cub::BlockLoad<float, block_threads, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<float, block_threads>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
  } storage;
  float items[4];
  Load(storage.load).Load(in + block_index(), items, 400, 0.0F);
  __syncthreads();
  Scan(storage.scan).ExclusiveSum(items, items);
  out[thread_index()] = items[1] - items[3];
}

KERNEL(cub_radix_sort) {
  using Sort = cub::BlockRadixSort<float, block_threads, 2>;
  __shared__ Sort::TempStorage storage;
  float keys[] = {own(in), in[threadIdx.x]};
  Sort(storage).Sort(keys);
  out[thread_index()] = keys[0] + keys[1];
}

KERNEL(cub_histogram) {
  using Histogram =
      cub::BlockHistogram<unsigned char, block_threads, 1, block_threads, cub::BLOCK_HISTO_ATOMIC>;
  __shared__ Histogram::TempStorage storage;
  __shared__ unsigned bins[block_threads];
  unsigned char samples[] = {static_cast<unsigned char>(__float_as_uint(own(in)) % block_threads)};
  Histogram(storage).Histogram(samples, bins);
  __syncthreads();
  out[thread_index()] = bins[threadIdx.x];
}

KERNEL(cub_warps) {
  using Reduce = cub::WarpReduce<int>;
  using Scan = cub::WarpScan<float, 16>;
  using Sort = cub::WarpMergeSort<float, 2>;
  __shared__ Reduce::TempStorage reduce[block_threads / 32];
  __shared__ Scan::TempStorage scan[block_threads / 16];
  __shared__ Sort::TempStorage sort[block_threads / 32];
  float keys[] = {own(in), 0};
  Scan(scan[threadIdx.x / 16]).InclusiveSum(keys[0], keys[1]);
  Sort(sort[threadIdx.x / 32]).Sort(keys, [](float a, float b) { return a < b; });
  const int sum = Reduce(reduce[threadIdx.x / 32]).Sum(static_cast<int>(100 * keys[0]));
  out[thread_index()] = threadIdx.x % 32 == 0 ? sum : keys[1];
}

// Skipping to a subsequence reads cuRAND's tables, which are variables of this file.
KERNEL(curand_xorwow) {
  if (threadIdx.x != 0) return;
  curandState state;
  curand_init(extras.job, blockIdx.x, 0, &state);
  out[thread_index()] = curand_uniform(&state);
}

KERNEL(curand_philox) {
  curandStatePhilox4_32_10_t state;
  curand_init(extras.job, thread_index(), 0, &state);
  out[thread_index()] = curand_normal(&state);
}

std::vector<Case> library_cases() {
  return {CASE(cub_reduce), CASE(cub_load_and_scan), CASE(cub_radix_sort), CASE(cub_histogram),
          CASE(cub_warps),  CASE(curand_xorwow),     CASE(curand_philox)};
}

}  // namespace corun::differential
