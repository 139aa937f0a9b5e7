// The kernels of video.cu, which corun-bench runs too.
#pragma once

#include <cstdint>

#include "pitched.hpp"

// NOLINTBEGIN(misc-definitions-in-headers)

__constant__ float weights[9];

__global__ void decode(Pitched<std::uint8_t> frame, int number) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x >= frame.cols || y >= frame.rows) return;
  frame.row(y)[x] = static_cast<std::uint8_t>((x * 7 + number) ^ (y * 13));
}

__global__ void filter(Pitched<std::uint8_t> src, Pitched<float> dst) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x >= src.cols || y >= src.rows) return;
  float sum = 0;
  for (int i = 0; i < 9; ++i) {
    const int sy = min(max(y + i / 3 - 1, 0), src.rows - 1);
    const int sx = min(max(x + i % 3 - 1, 0), src.cols - 1);
    sum += weights[i] * static_cast<float>(src.row(sy)[sx]);
  }
  dst.row(y)[x] = sum;
}

__global__ void count_bright(Pitched<float> crop, unsigned* count) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const int bright = __syncthreads_count(x < crop.cols && y < crop.rows && crop.row(y)[x] > 128);
  if (threadIdx.x == 0 && threadIdx.y == 0) atomicAdd(count, static_cast<unsigned>(bright));
}

// NOLINTEND(misc-definitions-in-headers)
