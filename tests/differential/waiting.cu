// Blocks that wait for other blocks of their launch. A job's blocks all fit on the device at once.

#include "kernel.cuh"

namespace corun::differential {

__device__ __forceinline__ unsigned* scratch(float* out, int n) {
  return reinterpret_cast<unsigned*>(out + n);
}

KERNEL(last_block_sums) {
  out[thread_index()] = own(in);
  __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || atomicAdd(scratch(out, n), 1) != block_count() - 1) return;
  float sum = 0;
  for (int i = 0; i < n; i += 61) sum += __ldcg(out + i);
  out[n + 1] = sum;
}

KERNEL(waits_for_previous) {
  volatile unsigned* const totals = scratch(out, n);
  __shared__ unsigned before;
  if (threadIdx.x == 0) {
    unsigned total = 1;
    while (block_index() > 0 && (total = totals[block_index() - 1]) == 0) {
    }
    totals[block_index()] = total + __float_as_uint(own(in)) % 100;
    before = total;
  }
  __syncthreads();
  out[thread_index()] = own(in) + before;
}

// It has no barrier and no shared memory, so only the wait keeps it out of runs.
KERNEL(waits_for_next) {
  unsigned* const flags = scratch(out, n);
  if (threadIdx.x != 0) return;
  unsigned next = 1;
  while (block_index() + 1 < block_count() &&
         (next = atomicOr(&flags[block_index() + 1], 0)) == 0) {
  }
  atomicExch(&flags[block_index()], next + 1);
}

__device__ __forceinline__ void wait_for_grid(unsigned* arrived) {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned*>(arrived) < block_count()) __nanosleep(20);
  }
  __syncthreads();
}

KERNEL(grid_barrier) {
  out[thread_index()] = own(in);
  wait_for_grid(scratch(out, n));
  const float mirrored = __ldcg(&out[n - 1 - thread_index()]);
  wait_for_grid(scratch(out, n) + 1);
  out[thread_index()] = mirrored;
}

// As old code does it: only the fence makes the compiler read the counter again.
__device__ __noinline__ void far_wait_for_grid(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (*arrived < block_count()) __threadfence();
}

KERNEL(waits_in_helper) {
  if (threadIdx.x == 0) far_wait_for_grid(scratch(out, n));
  out[thread_index()] = own(in);
}

#ifdef __CUDACC_RDC__
__device__ void sync_for_another_file();

// Its own PTX does not show that it needs a cooperative launch.
KERNEL(grid_sync_elsewhere) {
  out[thread_index()] = own(in);
  sync_for_another_file();
  if (block_index() == 0) out[n + threadIdx.x] = out[n - 1 - threadIdx.x];
}
#endif

std::vector<Case> waiting_cases() {
  return {
#ifdef __CUDACC_RDC__
      CASE(grid_sync_elsewhere),
#endif
      CASE(last_block_sums),     CASE(waits_for_previous), CASE(waits_for_next),
      CASE(grid_barrier),        CASE(waits_in_helper)};
}

}  // namespace corun::differential
