// What the language and the runtime give a kernel.

#include <cuda_fp16.h>

#include <cassert>
#include <cstdio>

#include "kernel.cuh"

namespace corun::differential {

KERNEL(texture) {
  const float u = own(in);
  const float v = in[threadIdx.x];
  out[thread_index()] =
      tex2D<float>(extras.texture, u, v) + tex2Dgather<float4>(extras.texture, v, u).y;
}

KERNEL(surface) {
  out[thread_index()] = surf2Dread<float>(extras.surface, 4 * (threadIdx.x % image_side),
                                          (block_index() + extras.job) % image_side);
}

KERNEL(prints) {
  if (threadIdx.x == 5 && extras.job % 50 == 0) {
    printf("%s %d: %u %u %u of %u, %a\n", n % 3 == 0 ? "job" : "launch", extras.job, blockIdx.x,
           blockIdx.y, blockIdx.z, block_count(), own(in));
  }
  out[thread_index()] = own(in);
}

// The runner also gives it a negative job.
KERNEL(asserts) {
  assert(extras.job >= 0 || thread_index() > 0);
  assert(thread_index() < static_cast<unsigned>(n));
  out[thread_index()] = own(in);
}

__global__ void __launch_bounds__(block_threads, 16) launch_bounds(PARAMETERS) {
  float v[40];  // More than the bounds leave registers for.
  for (int i = 0; i < 40; ++i) v[i] = in[(thread_index() + 71 * i) % input_size];
  for (int i = 0; i < 80; ++i) v[i % 40] = fmaf(v[i % 40], v[(i + 7) % 40], extras.weights[i % 5]);
  float sum = 0;
  for (const float value : v) sum = fmaf(sum, 0.5F, value);
  out[thread_index()] = sum;
}

__global__ void restricted(const float* __restrict__ in, float* __restrict__ out, int n,
                           const __grid_constant__ Extras extras) {
  for (int i = thread_index() / 2; threadIdx.x % 2 == 0 && i < n; i += n / 2) {
    for (int tap = 0; tap < 1 + extras.job % 5; ++tap) {
      out[i] = fmaf(extras.weights[tap], __ldg(&in[(i + tap) % input_size]), out[i]);
    }
  }
}

// Whole blocks, whole warps and single threads leave.
KERNEL(early_return) {
  __shared__ float tile[block_threads];
  const unsigned staying = 1 + (block_index() * 37 + extras.job) % block_threads;
  if (blockIdx.y == 1 || threadIdx.x >= staying) return;
  tile[threadIdx.x] = own(in);
  __syncthreads();
  out[thread_index()] = tile[staying - 1 - threadIdx.x];
}

KERNEL(barrier_votes) {
  extern __shared__ float room[];
  room[threadIdx.x] = own(in);
  const int positive = __syncthreads_count(own(in) > 0);
  out[thread_index()] = room[positive % block_threads] + __syncthreads_or(own(in) > 1.99F);
}

// Threads of one warp are in different blocks of a run at once.
KERNEL(divergent) {
  unsigned state = __float_as_uint(own(in));
  if (state % 5 == 0) return;
  for (unsigned steps = state >> 3 & 15; steps > 0; --steps) {
    switch (state % 7) {
      case 0:
        state = state * 3 + blockIdx.x;
        break;
      case 1:
        state ^= gridDim.y << 9;
        break;
      case 2:
        state += __popc(state) * blockIdx.z;
        break;
      case 3:
        return;
      case 4:
        state = __brev(state);
        break;
      default:
        state = state / 3 + blockIdx.y;
    }
    out[thread_index()] = static_cast<float>(state % 9973);
  }
}

KERNEL(local_array) {
  float window[9];
  for (int i = 0; i < 9; ++i) {
    const float value = in[(thread_index() + i) % input_size];
    int at = i;
    for (; at > 0 && window[at - 1] > value; --at) window[at] = window[at - 1];
    window[at] = value;
  }
  out[thread_index()] = window[extras.job % 9];
}

KERNEL(stencil) {
  const unsigned i = thread_index() % (input_size - 4);
  const float flux = in[i + 1] * in[i + 2] - in[i] * in[i + 3];
  out[thread_index()] = in[i] + extras.weights[1] * flux / (3 + in[i + 4]) - flux * flux;
}

KERNEL(math_library) {
  const float x = own(in);
  out[thread_index()] = sinf(1e6F * x) + expf(x) * powf(fabsf(x), extras.weights[2]) + erff(x);
}

KERNEL(double_math) {
  const double x = own(in);
  out[thread_index()] = static_cast<float>(1e9 * remainder(cos(1e12 * x) / sqrt(3 + x), 1e-9));
}

KERNEL(half_math) {
  const half2 a = __floats2half2_rn(own(in), in[threadIdx.x]);
  reinterpret_cast<half2*>(out)[thread_index()] = a * a + __lowhigh2highlow(a);
}

// ptxas fuses this product of arguments into both subtractions, and in a batch into neither.
KERNEL(fusion_moves) {
  const float product = extras.weights[1] * extras.weights[2];
  out[thread_index()] = own(in) - product;
  if (static_cast<int>(thread_index()) < extras.job % scratch_size) {
    out[n + threadIdx.x] = in[threadIdx.x + 1] - product;
  }
}

// Neither does anything, as the launch does not ask to overlap the one before it.
KERNEL(dependent_launch) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  out[thread_index()] = own(in);
}

#ifdef __CUDACC_RDC__
extern __constant__ float filter[4];
extern __device__ float table[];

KERNEL(variables_elsewhere) {
  out[thread_index()] = fmaf(filter[threadIdx.x % 4], table[blockIdx.x % 4], own(in));
}
#endif

KERNEL(heap) {
  auto* const cell = thread_index() == 0 ? static_cast<volatile float*>(malloc(4)) : nullptr;
  if (cell == nullptr) return;
  *cell = own(in);
  out[0] = *cell;
  free(const_cast<float*>(cell));
}

std::vector<Case> language_cases() {
  return {
#ifdef __CUDACC_RDC__
      CASE(variables_elsewhere),
#endif
      CASE(texture),
      CASE(surface),
      CASE(prints),
      CASE(asserts),
      CASE(launch_bounds),
      CASE(restricted),
      CASE(early_return),
      CASE(barrier_votes),
      CASE(divergent),
      CASE(local_array),
      CASE(stencil),
      CASE(math_library),
      CASE(double_math),
      CASE(half_math),
      CASE(fusion_moves),
      CASE(dependent_launch),
      CASE(heap)};
}

}  // namespace corun::differential
