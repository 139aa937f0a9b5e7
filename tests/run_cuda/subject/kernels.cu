// The subject's kernels. Between them they have footprints of every grade.

#include <cstdio>

#include "kernels.hpp"

using corun::subject::mix;

static __device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" {

__constant__ unsigned constant_salt;
__device__ unsigned running_hash;

__global__ void advance(unsigned* words, unsigned count, unsigned salt) {
  const unsigned i = thread_number();
  if (i < count) words[i] = mix(words[i], salt);
}

__global__ void blend(unsigned* out, const unsigned* a, const unsigned* b, unsigned count) {
#pragma unroll 1
  for (unsigned i = thread_number(); i < count; i += gridDim.x * blockDim.x) {
    out[i] = mix(a[i], b[i]);
  }
}

__global__ void advance_tile(unsigned* words, int pitch, int width, int height, unsigned salt) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  words[y * pitch + x] = mix(words[y * pitch + x], salt);
}

// It runs as one block.
__global__ void reverse(unsigned* words) {
  extern __shared__ unsigned tile[];
  tile[threadIdx.x] = words[threadIdx.x];
  __syncthreads();
  words[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void add_up(unsigned* sum, const unsigned* words, unsigned count) {
  const unsigned i = thread_number();
  if (i < count) atomicAdd(sum, words[i]);
}

__global__ void gather(unsigned* out, unsigned count, const unsigned* table, unsigned size) {
  const unsigned i = thread_number();
  if (i < count) out[i] = mix(out[i], table[out[i] % size]);
}

__global__ void advance_displaced(corun::subject::Displaced job) {
  unsigned* const words = reinterpret_cast<unsigned*>(job.base) + job.distance;
  const unsigned i = thread_number();
  if (i < job.count) words[i] = mix(words[i], job.salt);
}

__global__ void advance_indirectly(unsigned* const* pointer, unsigned count, unsigned salt) {
  const unsigned i = thread_number();
  if (i < count) (*pointer)[i] = mix((*pointer)[i], salt);
}

__global__ void advance_by_constant(unsigned* words, unsigned count) {
  const unsigned i = thread_number();
  if (i < count) words[i] = mix(words[i], constant_salt);
}

__global__ void advance_by_variable(unsigned* word) {
  *word = running_hash = mix(running_hash, *word);
}

__global__ void advance_slowly(unsigned* word, unsigned steps) {
  unsigned value = *word;
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) value = mix(value, step);
  *word = value;
}

__global__ void advance_recursively(unsigned* words, unsigned depth) {
  words[threadIdx.x] = corun::subject::mix_recursively(words[threadIdx.x], depth);
}

__global__ void advance_by_texture(unsigned* words, unsigned count, cudaTextureObject_t texture) {
  const unsigned i = thread_number();
  if (i < count) words[i] = mix(words[i], tex1Dfetch<unsigned>(texture, i));
}

__global__ void store(unsigned* word, unsigned value) { *word = value; }

__global__ void store_at(unsigned* base, const long long* index, unsigned value) {
  base[*index] = value;
}

__global__ void print(unsigned number) { printf("%u ", number); }

__global__ void await(const volatile unsigned* flag, unsigned value) {
  while (*flag != value) {
  }
}

__global__ void await_and_copy(const volatile unsigned* flag, unsigned value, unsigned* out,
                               const volatile unsigned* words, unsigned count) {
  while (*flag != value) {
  }
  __threadfence();
  for (unsigned i = 0; i < count; ++i) out[i] = words[i];
}

__global__ void meet(unsigned* arrivals, unsigned wanted) {
  atomicAdd(arrivals, 1);
  while (atomicAdd(arrivals, 0) < wanted) {
  }
}

}  // extern "C"
