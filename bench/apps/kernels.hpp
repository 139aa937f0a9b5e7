// The applications' kernels, for host code that nvcc need not compile.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "examples/pitched.hpp"

namespace corun::bench::apps {

__global__ void fill_with_noise(float* values, std::size_t count, unsigned seed);
__global__ void compare(const unsigned* a, const unsigned* b, std::size_t count, unsigned* differs);

/// Stored with one layer of ghost cells. Its faces go low x, high x, low y, and so on.
struct Box {
  int side[3];

  [[nodiscard]] __host__ __device__ int cells() const { return side[0] * side[1] * side[2]; }
  [[nodiscard]] int stored_cells() const { return (side[0] + 2) * (side[1] + 2) * (side[2] + 2); }
  [[nodiscard]] __host__ __device__ int face_cells(int face) const {
    return side[(face / 2 + 1) % 3] * side[(face / 2 + 2) % 3];
  }
  /// Where a face starts when all are packed; with 6, where the last ends.
  [[nodiscard]] __host__ __device__ int face_start(int face) const {
    int start = 0;
    for (int earlier = 0; earlier < face; ++earlier) start += face_cells(earlier);
    return start;
  }
};

/// For each face of a box, the packed face of its neighbour there.
struct Halo {
  const float* faces[6];
};

__global__ void pack_faces(const float* u, float* faces, Box box);
__global__ void fill_ghosts(Halo halo, float* u, Box box);
__global__ void smooth(const float* u, const float* rhs, float* next, Box box, float weight);

struct AdamStep {
  float rate;
  float first_correction;
  float second_correction;
};

inline constexpr int adam_threads = 256;
inline constexpr int adam_block_elements = 4 * adam_threads;

__global__ void adam(float* p, const float* g, float* m, float* v, int n, AdamStep step);

struct AdamTensor {
  float* p;
  const float* g;
  float* m;
  float* v;
  int n;
  int first_block;
};

/// All tensors in one launch: the kernel that a framework writes by hand.
__global__ void multi_tensor_adam(const AdamTensor* tensors, const std::uint16_t* tensor_of_block,
                                  AdamStep step);

__global__ void edges(const float* src, float* dst, int w, int h);
__global__ void diffuse(const float* src, float* dst, int w, int h, float rate);

/// Those of examples/video.cuh.
struct VideoKernels {
  void (*decode)(Pitched<std::uint8_t>, int);
  void (*filter)(Pitched<std::uint8_t>, Pitched<float>);
  void (*count_bright)(Pitched<float>, unsigned*);
  const void* weights;
};

extern const VideoKernels video_kernels;

}  // namespace corun::bench::apps
