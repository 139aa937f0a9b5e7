// What the kernels share with the host code that predicts their results.
#pragma once

#ifdef __CUDACC__
#define CORUN_ON_BOTH __host__ __device__
#else
#define CORUN_ON_BOTH
#endif

namespace corun::subject {

/// Combines two words. Any change to the order of several steps changes the result.
CORUN_ON_BOTH inline unsigned mix(unsigned word, unsigned salt) {
  return (word ^ (word >> 13)) * 2654435761U + salt;
}

/// Takes a frame of the stack for each step of its depth.
// NOLINTNEXTLINE(misc-no-recursion): that is its purpose
CORUN_ON_BOTH inline unsigned mix_recursively(unsigned word, unsigned depth) {
  volatile unsigned frame[16];
  frame[word % 16] = word;
  return depth == 0 ? word : mix(mix_recursively(word + 1, depth - 1), frame[word % 16]);
}

/// Memory that is given as an integer and a distance, as strided-batch calls give it.
struct Displaced {
  unsigned long long base;
  long long distance;
  unsigned count;
  unsigned salt;
};

}  // namespace corun::subject
