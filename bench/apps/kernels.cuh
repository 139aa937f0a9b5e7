#pragma once

#include "bench/apps/kernels.hpp"
#include "bench/kernels.cuh"

// NOLINTBEGIN(misc-definitions-in-headers)
namespace corun::bench::apps {

__global__ void fill_with_noise(float* values, std::size_t count, unsigned seed) {
  for (std::size_t i = THREAD_X; i < count; i += std::size_t{gridDim.x} * blockDim.x) {
    unsigned v = static_cast<unsigned>(i) * 2654435761U + seed;
    for (int round = 0; round < 3; ++round) v = (v ^ (v >> 15)) * 1664525U + 1013904223U;
    values[i] = static_cast<float>(v >> 8) * 0x1p-24F;
  }
}

__global__ void compare(const unsigned* a, const unsigned* b, std::size_t count,
                        unsigned* differs) {
  bool any = false;
  for (std::size_t i = THREAD_X; i < count; i += std::size_t{gridDim.x} * blockDim.x) {
    any = any || a[i] != b[i];
  }
  if (any) *differs = 1;
}

/// Where a cell is stored. Ghost cells are at -1 and at the side's length.
__device__ inline int cell_at(const Box& box, int x, int y, int z) {
  return ((z + 1) * (box.side[1] + 2) + y + 1) * (box.side[0] + 2) + x + 1;
}

/// Cell `i` of a face: with `out` 0 the box's own, and with 1 the ghost beyond it.
__device__ inline int face_cell(const Box& box, int face, int i, int out) {
  const auto [nx, ny, nz] = box.side;
  const auto depth = [&](int side) { return face % 2 == 0 ? -out : side - 1 + out; };
  if (face < 2) return cell_at(box, depth(nx), i % ny, i / ny);
  if (face < 4) return cell_at(box, i % nx, depth(ny), i / nx);
  return cell_at(box, i % nx, i / nx, depth(nz));
}

__global__ void pack_faces(const float* u, float* faces, Box box) {
  const int i = THREAD_X;
#pragma unroll
  for (int face = 0; face < 6; ++face) {
    if (i < box.face_cells(face)) faces[box.face_start(face) + i] = u[face_cell(box, face, i, 0)];
  }
}

__global__ void fill_ghosts(Halo halo, float* u, Box box) {
  const int i = THREAD_X;
#pragma unroll
  for (int face = 0; face < 6; ++face) {
    if (i < box.face_cells(face)) u[face_cell(box, face, i, 1)] = halo.faces[face][i];
  }
}

/// One weighted Jacobi sweep of Poisson's equation.
__global__ void smooth(const float* u, const float* rhs, float* next, Box box, float weight) {
  const int i = THREAD_X;
  if (i >= box.cells()) return;
  const auto [nx, ny, nz] = box.side;
  const int at = cell_at(box, i % nx, i / nx % ny, i / (nx * ny));
  const int row = nx + 2;
  const int plane = row * (ny + 2);
  const float around =
      u[at - 1] + u[at + 1] + u[at - row] + u[at + row] + u[at - plane] + u[at + plane];
  next[at] = u[at] + weight * ((around - rhs[i]) / 6 - u[at]);
}

/// Both Adam kernels share this, so they differ only in how a block finds its elements.
__device__ inline void adam_block(float* __restrict__ p, const float* __restrict__ g,
                                  float* __restrict__ m, float* __restrict__ v, int n, int block,
                                  const AdamStep& step) {
  const auto update = [&](float& weight, float gradient, float& mean, float& variance) {
    mean = fmaf(0.1F, gradient - mean, mean);
    variance = fmaf(0.001F, fmaf(gradient, gradient, -variance), variance);
    const float scale = sqrtf(variance * step.second_correction) + 1e-8F;
    weight = fmaf(-step.rate, mean * step.first_correction / scale, weight);
  };
  const int first = block * adam_block_elements + 4 * static_cast<int>(threadIdx.x);
  if (first + 4 > n) {
    for (int i = first; i < n; ++i) update(p[i], g[i], m[i], v[i]);
    return;
  }
  const auto four = [&](const float* values) {
    return *reinterpret_cast<const float4*>(values + first);
  };
  float4 weights = four(p);
  float4 means = four(m);
  float4 variances = four(v);
  const float4 gradients = four(g);
  update(weights.x, gradients.x, means.x, variances.x);
  update(weights.y, gradients.y, means.y, variances.y);
  update(weights.z, gradients.z, means.z, variances.z);
  update(weights.w, gradients.w, means.w, variances.w);
  *reinterpret_cast<float4*>(p + first) = weights;
  *reinterpret_cast<float4*>(m + first) = means;
  *reinterpret_cast<float4*>(v + first) = variances;
}

__global__ void adam(float* p, const float* g, float* m, float* v, int n, AdamStep step) {
  adam_block(p, g, m, v, n, static_cast<int>(blockIdx.x), step);
}

__global__ void multi_tensor_adam(const AdamTensor* tensors, const std::uint16_t* tensor_of_block,
                                  AdamStep step) {
  const AdamTensor t = tensors[tensor_of_block[blockIdx.x]];
  adam_block(t.p, t.g, t.m, t.v, t.n, static_cast<int>(blockIdx.x) - t.first_block, step);
}

/// Sobel's gradient.
__global__ void edges(const float* src, float* dst, int w, int h) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= w || y >= h) return;
  const auto at = [&](int dx, int dy) { return clamped(src, w, h, x + dx, y + dy); };
  const float across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  const float down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  dst[y * w + x] = hypotf(across, down);
}

/// One explicit step of the heat equation.
__global__ void diffuse(const float* src, float* dst, int w, int h, float rate) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= w || y >= h) return;
  const auto at = [&](int dx, int dy) { return clamped(src, w, h, x + dx, y + dy); };
  dst[y * w + x] = at(0, 0) + rate * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0));
}

}  // namespace corun::bench::apps
// NOLINTEND(misc-definitions-in-headers)
