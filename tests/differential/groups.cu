// Cooperative groups, asynchronous copies and tensor cores.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cuda/barrier>
#include <cuda/ptx>

#include "kernel.cuh"

namespace corun::differential {

namespace cg = cooperative_groups;

KERNEL(group_tiles) {
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const auto eight = cg::tiled_partition<8>(warp);
  out[thread_index()] = cg::reduce(warp, own(in), cg::plus<float>()) +
                        cg::inclusive_scan(eight, own(in)) + block.group_index().y;
}

KERNEL(group_of_two_warps) {
  __shared__ cg::block_tile_memory<block_threads> memory;
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block(memory));
  out[thread_index()] = cg::reduce(tile, own(in), cg::plus<float>());
}

KERNEL(group_by_label) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto alike = cg::labeled_partition(warp, __float_as_uint(own(in)) % 3);
  out[thread_index()] = alike.shfl(own(in), 0) + alike.thread_rank();
}

KERNEL(grid_rank) {
  const cg::grid_group grid = cg::this_grid();
  out[grid.thread_rank()] = own(in) + grid.num_blocks();
}

__device__ __noinline__ unsigned far_rank(const cg::grid_group& grid) {
  asm volatile("" ::"l"(&grid) : "memory");  // Keeps the barrier's address in the group.
  return grid.thread_rank();
}

// It must get no cooperative launch, which would limit its grid.
KERNEL(grid_in_helper) { out[thread_index()] = far_rank(cg::this_grid()); }

KERNEL(grid_sync) {
  out[thread_index()] = own(in);
  cg::this_grid().sync();
  if (block_index() == 0) out[n + threadIdx.x] = out[n - 1 - threadIdx.x];
}

#ifdef __CUDACC_RDC__
__device__ void sync_for_another_file() { cg::this_grid().sync(); }
#endif

KERNEL(cluster_rank) {
#if __CUDA_ARCH__ >= 900
  out[thread_index()] = 1 + cg::this_grid().cluster_rank();
#else
  out[thread_index()] = 1 + block_index();
#endif
}

/// The block's own inputs, aligned to 16 bytes.
__device__ __forceinline__ const float* block_inputs(const float* in, unsigned step = 0) {
  return in + (block_index() + step) * block_threads % input_size;
}

KERNEL(group_copy) {
  __shared__ float tile[block_threads];
  const auto block = cg::this_thread_block();
  cg::memcpy_async(block, tile, block_inputs(in), sizeof tile);
  cg::wait(block);
  out[thread_index()] = tile[threadIdx.x ^ 77];
}

KERNEL(pipelined_copy) {
  extern __shared__ float stages[];
  float sum = 0;
  for (unsigned step = 0; step < 4; ++step) {
    __pipeline_memcpy_async(&stages[step * block_threads + threadIdx.x],
                            block_inputs(in, step) + threadIdx.x, sizeof(float));
    __pipeline_commit();
  }
  for (unsigned step = 0; step < 4; ++step) {
    __pipeline_wait_prior(3 - step);
    __syncthreads();
    sum = fmaf(sum, 3, stages[step * block_threads + (threadIdx.x ^ 77)]);
  }
  out[thread_index()] = sum;
}

// From sm_90 this is a bulk copy.
KERNEL(barrier_copy) {
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ alignas(16) float tile[block_threads];
  __shared__ alignas(Barrier) char storage[sizeof(Barrier)];
  auto& barrier = *reinterpret_cast<Barrier*>(storage);
  const auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, block_threads);
  block.sync();
  cuda::memcpy_async(block, tile, block_inputs(in), cuda::aligned_size_t<16>(sizeof tile), barrier);
  barrier.arrive_and_wait();
  out[thread_index()] = tile[threadIdx.x ^ 77];
}

KERNEL(bulk_store) {
  __shared__ alignas(16) float tile[block_threads];
  tile[threadIdx.x ^ 77] = own(in);
#if __CUDA_ARCH__ >= 900
  cuda::ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x != 0) return;
  cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, out + thread_index(),
                           tile, sizeof tile);
  cuda::ptx::cp_async_bulk_commit_group();
  cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>{});
#else
  __syncthreads();
  out[thread_index()] = tile[threadIdx.x];
#endif
}

KERNEL(tensor_cores) {
  namespace wmma = nvcuda::wmma;
  __shared__ alignas(32) half factors[2 * 256];
  __shared__ alignas(32) float product[256];
  for (unsigned step = 0; step < 4; ++step) {
    factors[step * block_threads + threadIdx.x] = block_inputs(in, step)[threadIdx.x];
  }
  __syncthreads();
  if (threadIdx.x < 32) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    wmma::load_matrix_sync(a, factors, 16);
    wmma::load_matrix_sync(b, factors + 256, 16);
    wmma::load_matrix_sync(c, in, 16, wmma::mem_row_major);
    wmma::mma_sync(c, a, b, c);
    wmma::store_matrix_sync(product, c, 16, wmma::mem_row_major);
  }
  __syncthreads();
  out[thread_index()] = product[threadIdx.x] - product[threadIdx.x + 128];
}

std::vector<Case> group_cases() {
  return {CASE(group_tiles),    CASE(group_of_two_warps), CASE(group_by_label), CASE(grid_rank),
          CASE(grid_in_helper), CASE(grid_sync),          CASE(cluster_rank),   CASE(group_copy),
          CASE(pipelined_copy), CASE(barrier_copy),       CASE(bulk_store),     CASE(tensor_cores)};
}

}  // namespace corun::differential
