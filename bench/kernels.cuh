// The kernels, in the part of C that CUDA and OpenCL share. Native code and corun run the same
// ones.

#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define GLOBAL __global
#define HELPER static inline
#define THREAD_X (int)get_global_id(0)
#define THREAD_Y (int)get_global_id(1)
#else
#pragma once
#define KERNEL __global__
#define GLOBAL
#define HELPER __device__ inline
#define THREAD_X static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x)
#define THREAD_Y static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y)
#endif

// NOLINTBEGIN(misc-definitions-in-headers, modernize-use-auto)

HELPER float clamped(GLOBAL const float* image, int w, int h, int x, int y) {
  return image[min(max(y, 0), h - 1) * w + min(max(x, 0), w - 1)];
}

KERNEL void blur(GLOBAL const float* src, GLOBAL float* dst, int w, int h) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= w || y >= h) return;
  float sum = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) sum += clamped(src, w, h, x + dx, y + dy);
  }
  dst[y * w + x] = sum / 9;
}

KERNEL void sharpen(GLOBAL const float* src, GLOBAL float* dst, int w, int h) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= w || y >= h) return;
  const float around = clamped(src, w, h, x - 1, y) + clamped(src, w, h, x + 1, y) +
                       clamped(src, w, h, x, y - 1) + clamped(src, w, h, x, y + 1);
  dst[y * w + x] = 5 * src[y * w + x] - around;
}

KERNEL void tone(GLOBAL const float* src, GLOBAL float* dst, int w, int h) {
  const int x = THREAD_X;
  const int y = THREAD_Y;
  if (x >= w || y >= h) return;
  const float v = src[y * w + x];
  dst[y * w + x] = v / (1 + v * v);
}

KERNEL void chain(GLOBAL unsigned* dst, unsigned seed, int steps) {
  unsigned v = seed;
  for (int i = 0; i < steps; ++i) v = (v ^ (v >> 7)) * 1664525U + 1013904223U;
  *dst = v;
}

/// A hash, so a launch that is lost, repeated or out of order shows in the slot for good.
KERNEL void absorb(GLOBAL const unsigned* table, GLOBAL unsigned* slot, unsigned index) {
  *slot = *slot * 31 + table[index];
}

KERNEL void add(GLOBAL const unsigned* a, GLOBAL const unsigned* b, GLOBAL unsigned* c, int n) {
  const int i = THREAD_X;
  if (i < n) c[i] = a[i] + b[i];
}

KERNEL void churn(GLOBAL const unsigned* src, GLOBAL unsigned* dst, int n, int steps) {
  const int i = THREAD_X;
  if (i >= n) return;
  unsigned v = src[i];
  for (int step = 0; step < steps; ++step) v = (v ^ (v >> 7)) * 1664525U + 1013904223U;
  dst[i] = v;
}

KERNEL void multiply(GLOBAL const float* a, GLOBAL const float* b, GLOBAL const float* c,
                     GLOBAL float* product, int n) {
  const int i = THREAD_X;
  if (i < n) product[i] = a[i] * b[i] * c[i];
}

// NOLINTEND(misc-definitions-in-headers, modernize-use-auto)
