#pragma once

#include <cstddef>

#include <corun/cuda.hpp>

/// Laid out as OpenCV's PtrStepSz, which is what a GpuMat becomes in a kernel's arguments.
template <class T>
struct Pitched {
  T* data;
  std::size_t step;
  int cols;
  int rows;

  [[nodiscard]] __host__ __device__ T* row(int y) const {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(data) + y * step);
  }
  [[nodiscard]] Pitched crop(int x, int y, int w, int h) const { return {row(y) + x, step, w, h}; }
};

template <class T>
corun::Region pixels(const Pitched<T>& image) {
  return corun::rect(image.cols, image.rows, image.step);
}
