// Functions that are not inlined, and the variables that they reach.

#include "kernel.cuh"

#define HELPER __device__ __noinline__

namespace corun::differential {

HELPER unsigned far_thread_index() { return thread_index(); }
HELPER float far_own(const float* in) { return in[far_thread_index() % input_size]; }
HELPER float4 far_place(float3 offset) {
  return {offset.x + blockIdx.x, offset.y + blockIdx.y, offset.z + blockIdx.z, 1.0F + gridDim.z};
}

// The kernel itself reads neither blockIdx nor gridDim.
KERNEL(helper) {
  if (far_own(in) > 1.5F) return;
  const float4 place = far_place({far_own(in), extras.weights[0], in[0]});
  out[far_thread_index()] = fmaf(fmaf(fmaf(place.w, 9, place.z), 9, place.y), 9, place.x);
}

HELPER float far_rotate(float value) {
  __shared__ float tile[block_threads];
  __syncthreads();
  tile[threadIdx.x] = value;
  __syncthreads();
  return tile[(threadIdx.x + blockIdx.x + gridDim.y) % block_threads];
}

KERNEL(helper_with_barrier) { out[thread_index()] = far_rotate(far_rotate(own(in))); }

HELPER void far_store_or_exit(float* out, float value) {
  if (value < 0) asm volatile("exit;");
  out[thread_index()] = value;
}

KERNEL(helper_exits) {
  far_store_or_exit(out, own(in));
  out[thread_index()] += 1;
}

template <int axis>
HELPER unsigned far_coordinate() {
  return axis == 0 ? blockIdx.x : blockIdx.y;
}

KERNEL(template_helper) { out[thread_index()] = far_coordinate<0>() + 8 * far_coordinate<1>(); }

HELPER unsigned tree(unsigned depth) {
  if (depth < 2) return depth + blockIdx.x + 8 * blockIdx.z;
  return (3 * tree(depth - 1) ^ tree(depth - 2)) + gridDim.y;
}

KERNEL(recursive) { out[thread_index()] = tree(thread_index() % 7) % 9973; }

HELPER unsigned ping(unsigned depth);
HELPER unsigned pong(unsigned depth) { return depth == 0 ? blockIdx.y : ping(depth - 1) * 5 + 1; }
HELPER unsigned ping(unsigned depth) { return depth == 0 ? gridDim.x : pong(depth - 1) * 3 + 2; }

KERNEL(mutually_recursive) { out[thread_index()] = ping(thread_index() % 6); }

// With 16 bytes a call, this nearly fills the default stack of 1,024.
HELPER unsigned descend(unsigned depth) {
  if (depth == 0) return block_index();
  const unsigned below = descend(depth - 1);
  return below * below ^ blockIdx.x ^ blockIdx.y << 4 ^ gridDim.z << 8;
}

KERNEL(deep_recursion) {
#ifdef __CUDACC_DEBUG__
  constexpr unsigned deepest = 4;
#else
  constexpr unsigned deepest = 60;
#endif
  out[thread_index()] = descend(deepest - thread_index() % 3) % 9973;
}

KERNEL(recursive_with_shared) { out[thread_index()] = far_rotate(tree(thread_index() % 7) % 9973); }

HELPER float twice(float x) { return x + x; }
HELPER float shifted(float x) { return x + blockIdx.x; }

KERNEL(function_pointer) {
  float (*const volatile function)(float) = extras.job % 2 == 0 ? twice : shifted;
  out[thread_index()] = function(own(in));
}

__constant__ float filter[4] = {1, 2, 3, 4};
__device__ float table[4] = {5, 6, 7, 8};
__managed__ float managed = 9;
static __constant__ float file_static = 10;
__device__ float running_total = 11;

KERNEL(variables) {
  const unsigned i = thread_index();
  out[i] = fmaf(filter[i % 4], table[i / 4 % 4], managed) + file_static;
}

HELPER float far_variables() {
  return fmaf(filter[blockIdx.x % 4], table[blockIdx.y % 4], managed);
}
HELPER float far_pick(const float* values) { return values[block_index() % 4]; }

KERNEL(helper_reads_variables) {
  out[thread_index()] = far_variables() + far_pick(extras.job % 2 == 0 ? filter : in);
}

HELPER float far_add_to_total(float value) { return running_total += value + gridDim.x; }

KERNEL(helper_writes_variable) {
  if (thread_index() == 0) out[0] = far_add_to_total(in[0]);
}

cudaError_t set_variables(float seed) {
  const float values[] = {seed, seed + 1, seed + 2, seed + 3, seed + 4, seed + 5, seed + 6};
  cudaMemcpyToSymbol(filter, values, sizeof filter);
  cudaMemcpyToSymbol(table, values + 1, sizeof table);
  cudaMemcpyToSymbol(managed, values + 4, sizeof(float));
  cudaMemcpyToSymbol(file_static, values + 5, sizeof(float));
  cudaMemcpyToSymbol(running_total, values + 6, sizeof(float));
  return cudaGetLastError();
}

std::vector<Case> function_cases() {
  return {CASE(helper),
          CASE(helper_with_barrier),
          CASE(helper_exits),
          CASE(template_helper),
          CASE(recursive),
          CASE(mutually_recursive),
          CASE(deep_recursion),
          CASE(recursive_with_shared),
          CASE(function_pointer),
          CASE(variables),
          CASE(helper_reads_variables),
          CASE(helper_writes_variable)};
}

}  // namespace corun::differential
